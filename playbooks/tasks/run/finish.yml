---
- name: Sum the job up
  gpufleet.cloud.internal.run_record:
    record: "{{ _run }}"
    results: "{{ lookup('gpufleet.cloud.results', groups[_run.group or ''] | default([]), _run_registered) }}"
  vars:
    _run_registered: {run_id: _run_id, login: _cluster_login, start: _job_head, result: job_result}
  register: _run

- name: Settle the run
  block:
    - name: Delete what this run rented, unless work would be lost
      gpufleet.cloud.internal.with_variables:
        module: internal.auto_teardown
        options:
          state: absent
          only_launch: "{{ _run.launch.launch_id }}"
          reason: "{{ _run.outcome.reason }}"
      when: _run.next == 'tear_down'
      register: _run_teardown

    - name: Delete the buckets that were to go with the cluster
      gpufleet.cloud.internal.delete_buckets:
        cluster: "{{ _run.plan.cluster_name }}"
      when: _run_teardown.cluster.state | default('') == 'absent'

  always:
    - name: Record the teardown
      gpufleet.cloud.internal.run_record:
        record: "{{ _run }}"
        teardown: "{{ _run_teardown }}"
      register: _run

    - name: Say what became of the cluster
      gpufleet.cloud.internal.report:
        lines: "{{ _run.lines }}"

    - name: Publish gpufleet_result
      ansible.builtin.set_stats:
        aggregate: false
        data:
          gpufleet_result: "{{ _run.published }}"

- name: Fail with the job
  ansible.builtin.fail:
    msg: "{{ _run.error }}"
  when: _run.error is truthy
