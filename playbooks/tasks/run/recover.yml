---
- name: Look after the job
  gpufleet.cloud.internal.job_recover:
    plan: "{{ _run.plan }}"
  register: _run_recovery

- name: Record what became of it
  gpufleet.cloud.internal.run_record:
    record: "{{ _run }}"
    recovery: "{{ _run_recovery }}"
  register: _run

- name: Delete the buckets that were to go with the cluster
  gpufleet.cloud.internal.delete_buckets:
    cluster: "{{ _run.plan.cluster_name }}"
  when: _run_recovery.is_released | default(false) and _run_recovery.cluster.state | default('') == 'absent'

- name: Find the cluster of a job that has no record
  gpufleet.cloud.internal.run_begin:
    record: "{{ _run }}"
  register: _run

- name: Go on
  ansible.builtin.include_tasks: "{{ _run.next | default('direct') }}.yml"
  when: _run.next != 'sum_up'
