---
# No task that registers _run has a condition: a skipped task would overwrite the record.
- name: Open the record
  gpufleet.cloud.internal.run_record:
  register: _run

- name: Get the cluster
  block:
    - name: Check the job before anything is rented
      gpufleet.cloud.internal.job_plan:
      register: _run_needs

    - name: Record the plan
      gpufleet.cloud.internal.run_record:
        record: "{{ _run }}"
        plan: "{{ _run_needs.plan }}"
      register: _run

    - name: Leave a job with a record to its recovery
      ansible.builtin.include_tasks: recover.yml
      when: _run.next == 'recover'

    - name: Launch the cluster
      ansible.builtin.include_tasks: launch.yml
      when: _run.next == 'launch'

    - name: Find the cluster
      ansible.builtin.include_tasks: find.yml
      when: _run.next == 'find'

  rescue:
    - name: Keep the failure for the end
      gpufleet.cloud.internal.run_record:
        record: "{{ _run }}"
        failure: "{{ ansible_failed_result.msg | default('See the error above.', true) }}"
      register: _run
