---
# For the nodes that rent.yml selected, with the variables of vars/prepare.yml.
- name: Wait for SSH
  gpufleet.cloud.internal.log_in:
  register: _cluster_login

# First, so that a failure further on leaves nobody shut out of a new node.
- name: Add and revoke keys, and give new nodes those of the others
  gpufleet.cloud.internal.node_keys:
    step: change
    members:
      groups: ["{{ node_head_group }}", "{{ node_worker_group }}"]
      results: _cluster_login
    departed: "{{ hostvars['localhost']._up_keys.nodes | default([]) }}"
  become: false

- name: Prepare each node
  ansible.builtin.include_tasks: "{{ 'with_root.yml' if _cluster_login.has_root | default(true) else 'without_root.yml' }}"

- name: Show how to use the cluster # noqa: run-once[task]
  gpufleet.cloud.internal.report:
    kind: up
    cluster: "{{ _up_cluster }}"
    hosts: "{{ hostvars['localhost']._cluster_selection.hosts }}"
    dashboard_port: "{{ ray_dashboard_port if 'ray' in _node_configured.layers.engines | default([]) else none }}"
    jump_host: "{{ cluster_ssh_jump_host | default(none, true) }}"
    login: "{{ hostvars['localhost']._up_ssh_config.login | default(none) }}"
    notes: "{{ hostvars['localhost']._up_ssh_config.notes | default([]) + _node_configured.layers.notes | default([]) }}"
  run_once: true
  when: not ansible_check_mode
