---
- name: Tear down
  block:
    - name: Delete what this run rented, unless work would be lost
      gpufleet.cloud.internal.with_variables:
        module: internal.auto_teardown
        options:
          state: absent
          only_launch: "{{ _run.launch.launch_id }}"
          reason: "{{ _run.outcome.reason }}"
      register: _run_teardown

    - name: Delete the buckets that were to go with the cluster
      gpufleet.cloud.internal.delete_buckets:
        cluster: "{{ _run.plan.cluster_name }}"
      when: _run_teardown.cluster.state | default('') == 'absent'
  always:
    - name: Say what became of the cluster
      gpufleet.cloud.internal.run_record:
        record: "{{ _run }}"
        teardown: "{{ _run_teardown }}"
        results: {}
      register: _run

- name: End as the job did
  ansible.builtin.import_tasks: fail.yml
