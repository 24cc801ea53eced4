---
- name: Prepare the node
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
    tasks_from: without_keys
  vars:
    _node_is_in_up: true

- name: Add what the cluster needs of a mesh, a shared folder and an engine
  ansible.builtin.include_role:
    name: gpufleet.cloud.{{ _up_role }}
    public: true
  vars:
    mesh_state: "{{ 'present' if _node_configured.layers.is_meshed else 'absent' }}"
    shared_folder_path: "{{ _node_configured.layers.shared_folder or false }}"
  loop: "{{ _node_configured.layers.roles }}"
  loop_control:
    loop_var: _up_role
