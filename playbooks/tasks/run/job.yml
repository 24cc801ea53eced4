---
- name: Start no rank unless all can
  ansible.builtin.meta: end_host
  when: groups[_run_record.group] is not subset(ansible_play_hosts)

- name: Let the job's recovery record the node
  gpufleet.cloud.internal.hand_over:
    folder: "{{ _job_attempt.folder }}"
    awaits_permit: "{{ _run_record.plan.action == 'run' }}"
  when: _job_attempt is defined

- name: Mark the results as this run's
  ansible.builtin.set_fact:
    _run_id: "{{ _run_record.plan.run_id }}"
    _job_head: {}
    job_result: {} # noqa: var-naming[no-role-prefix]

- name: Run the job on the nodes
  ansible.builtin.import_role:
    name: gpufleet.cloud.job
