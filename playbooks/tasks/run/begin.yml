---
# No task that registers _run has a condition: a skipped task would overwrite the record.
- name: Get the cluster
  block:
    - name: Check the job, and find its cluster
      gpufleet.cloud.internal.run_begin:
      register: _run

    - name: Go on
      ansible.builtin.include_tasks: "{{ _run.next | default('direct') }}.yml"
      when: _run.next != 'sum_up'
  rescue:
    - name: Keep the failure for the end
      gpufleet.cloud.internal.run_record:
        record: "{{ _run }}"
        failure: "{{ ansible_failed_result }}"
      register: _run
