---
# For a workflow, which hands over its survey's answers and the gpufleet_result of up.
- name: Delete what the workflow rented
  hosts: localhost
  gather_facts: false
  become: false
  vars:
    _rollback_launch: "{{ gpufleet_result.launch_id | default('', true) }}"
  tasks:
    - name: Remove the nodes of that launch
      gpufleet.cloud.internal.with_variables:
        module: internal.auto_teardown
        options:
          state: absent
          only_launch: "{{ _rollback_launch }}"
          reason: {kind: launch_failed}
      when: _rollback_launch is truthy
      register: _rollback_done

    - name: Show the outcome
      gpufleet.cloud.internal.report:
        kind: outcome
        result: "{{ _rollback_done }}"
        planned: "{{ ansible_check_mode }}"
      when: _rollback_launch is truthy

    - name: Say that there is no launch to undo
      gpufleet.cloud.internal.report:
        lines:
          - Nothing was removed, because up reported no launch.
          - If up was cancelled or killed, it may have rented nodes all the same. The status template shows them.
      when: _rollback_launch is falsy

    - name: Publish the outcome
      ansible.builtin.set_stats:
        data:
          gpufleet_result:
            cluster: "{{ _rollback_done.cluster | default(none) }}"
            launch_id: "{{ gpufleet_result.launch_id | default(none) }}"
            removed: "{{ _rollback_done.removed | default([]) }}"
        aggregate: false
