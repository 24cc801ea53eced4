---
- name: Check how the nodes are to be reached
  gpufleet.cloud.internal.select_nodes:
  when: _cluster_state == 'present'

- name: Make the cluster {{ _cluster_state }}
  gpufleet.cloud.cluster:
    name: ""
    state: "{{ _cluster_state }}"
  vars:
    # Every other option comes from the variable cluster_<option>.
    _cluster_fixed_options: [state]
  register: cluster_result

- name: Put its nodes in the inventory
  ansible.builtin.import_tasks: add_nodes.yml
  vars:
    _cluster_found: ["{{ cluster_result.cluster }}"]
  when: _cluster_state == 'present'
