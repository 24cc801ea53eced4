---
- name: Add the nodes
  gpufleet.cloud.internal.add_node:
    host: "{{ _run_host }}"
  loop: "{{ _run.hosts }}"
  loop_control:
    loop_var: _run_host
    label: "{{ _run_host.name }}"
  changed_when: false

- name: Run the job on all nodes
  gpufleet.cloud.internal.run_gang:
    record: "{{ _run }}"
  register: _run

- name: Give each node its job_result
  ansible.builtin.set_fact:
    job_result: "{{ _run.job_results[_run_name] }}" # noqa: var-naming[no-role-prefix]
  delegate_to: "{{ _run_name }}"
  delegate_facts: true
  loop: "{{ _run.job_results | list }}"
  loop_control:
    loop_var: _run_name
