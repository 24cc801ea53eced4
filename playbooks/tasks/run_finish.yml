---
- name: Settle the run
  vars:
    _run_launch: "{{ cluster_result if _run_is_renting else {} }}"
    _run_hosts: "{{ groups[_run_group] | default([]) }}"
  block:
    - name: Sum the job up
      gpufleet.cloud.internal.job_outcome:
        plan: "{{ _run_plan }}"
        launch: "{{ _run_launch }}"
        hosts: "{{ _run_hosts }}"
        failure: "{{ _run_failure }}"
      register: _run_outcome

    - name: Delete what this run rented, unless work would be lost
      gpufleet.cloud.internal.auto_teardown:
        name: ""
        only_launch: "{{ _run_launch.launch_id }}"
        reason: "{{ _run_outcome.reason }}"
      vars:
        _cluster_fixed_options: [state, only_launch, reason]
      when: _run_outcome.tears_down
      register: _run_teardown

  always:
    - name: Say what became of the cluster
      gpufleet.cloud.internal.job_farewell:
        name: "{{ cluster_name | default('') | trim }}"
        outcome: "{{ _run_outcome }}"
        launch: "{{ _run_launch }}"
        teardown: "{{ _run_teardown }}"

    - name: Publish gpufleet_result
      ansible.builtin.set_stats:
        aggregate: false
        data:
          gpufleet_result:
            job: "{{ _run_outcome.job }}"
            cluster: "{{ _run_teardown.cluster | default(_run_launch.cluster) | default(_run_found) }}"
            launch_id: "{{ _run_launch.launch_id | default(none) }}"
            created: "{{ _run_launch.created | default([]) }}"
            removed: "{{ _run_teardown.removed | default([]) }}"
            kept: "{{ _run_teardown.kept | default(none) }}"
      vars:
        _run_found: "{{ _cluster_listing.clusters[0] | default(none) if _run_group else none }}"

- name: Fail with the job
  ansible.builtin.fail:
    msg: "{{ _run_outcome.error }}"
  when: _run_outcome.error is truthy
