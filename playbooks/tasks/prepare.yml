---
# For the nodes that rent.yml selected, with the variables of vars/prepare.yml.
- name: Log in
  ansible.builtin.import_role:
    name: gpufleet.cloud.cluster
    tasks_from: await_ssh

# First, so that a failure further on leaves nobody shut out of a new node.
- name: Settle who may log in
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
    tasks_from: keys
  vars:
    _node_departed: "{{ hostvars['localhost']._up_keys.nodes | default([]) }}"

- name: Prepare each node
  ansible.builtin.include_tasks: "{{ 'with_root.yml' if _cluster_login.has_root else 'without_root.yml' }}"

- name: Show how to use the cluster # noqa: run-once[task]
  gpufleet.cloud.internal.report:
    kind: up
    cluster: "{{ _up_cluster }}"
    hosts: "{{ hostvars['localhost']._cluster_selection.hosts }}"
    dashboard_port: "{{ ray_dashboard_port if 'ray' in _node_configured.layers.engines | default([]) else none }}"
    jump_host: "{{ cluster_ssh_jump_host | default(none, true) }}"
    login: "{{ hostvars['localhost']._up_ssh_config.login | default(none) }}"
    notes: "{{ _node_configured.layers.notes | default([]) }}"
  run_once: true
  when: not ansible_check_mode
