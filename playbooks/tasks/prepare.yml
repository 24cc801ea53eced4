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

- name: Refuse what needs root on a node without it
  ansible.builtin.fail:
    msg: >-
      {{ inventory_hostname }} has no passwordless sudo or no systemd, which Ray, Slurm, the mesh, address ranges,
      volumes, a shared folder and an idle timeout need. With cluster_engine=none and none of the rest,
      the nodes are left as they are and can still run jobs.
  when:
    - not _cluster_login.has_root
    - _up_spec.needs_root or hostvars['localhost']._node_check.needs_root or gpufleet_volumes is truthy

- name: Say that a node without root stays as it is
  gpufleet.cloud.internal.report:
    lines: ["{{ inventory_hostname }} has no passwordless sudo or no systemd, so it gets no firewall, no mesh and no checks."]
  when: not _cluster_login.has_root

- name: Prepare each node
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
  vars:
    _node_has_keys: true
    _node_mesh_follows: "{{ lookup('gpufleet.cloud.layers', node_head_group, node_worker_group, spec=_up_spec).is_meshed }}"
  when: _cluster_login.has_root

- name: Choose the mesh and the engine # noqa: run-once[task]
  ansible.builtin.set_fact:
    _up_layers: "{{ lookup('gpufleet.cloud.layers', node_head_group, node_worker_group, spec=_up_spec) }}"
  run_once: true

- name: Set up the mesh
  ansible.builtin.include_role:
    name: gpufleet.cloud.mesh
  vars:
    mesh_state: "{{ 'present' if _up_layers.is_meshed else 'absent' }}"
  when: _up_layers.runs_mesh_role

- name: Share a folder
  ansible.builtin.include_role:
    name: gpufleet.cloud.shared_folder
  vars:
    shared_folder_path: "{{ _up_layers.shared_folder or false }}"
  when: _up_layers.runs_shared_folder_role

- name: Form Ray
  ansible.builtin.include_role:
    name: gpufleet.cloud.ray
    public: true
  when: "'ray' in _up_layers.engines"

- name: Form Slurm
  ansible.builtin.include_role:
    name: gpufleet.cloud.slurm
  when: "'slurm' in _up_layers.engines"

- name: Show how to use the cluster
  gpufleet.cloud.internal.report:
    kind: up
    cluster: "{{ _up_cluster }}"
    hosts: "{{ hostvars['localhost']._cluster_selection.hosts }}"
    dashboard_port: "{{ ray_dashboard_port if 'ray' in _up_layers.engines else none }}"
    jump_host: "{{ cluster_ssh_jump_host | default(none, true) }}"
    notes: "{{ hostvars['localhost']._up_ssh_config.notes | default([]) + _up_layers.notes }}"
  when: gpufleet_role == 'head' and not ansible_check_mode
