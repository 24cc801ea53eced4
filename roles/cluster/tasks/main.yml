---
- name: Bring the cluster to its state
  ansible.builtin.import_tasks: converge.yml
  vars:
    _cluster_state: "{{ cluster_state }}"
    _cluster_is_role: true

- name: Put its nodes in the inventory
  ansible.builtin.import_tasks: add_nodes.yml
  vars:
    _cluster_found: ["{{ cluster_result.cluster }}"]
  when: cluster_state == 'present'

- name: Wait for SSH
  gpufleet.cloud.internal.await_ssh:
    name: "{{ _cluster_name }}"
    timeout: "{{ cluster_ssh_timeout }}"
  delegate_to: "{{ _cluster_name }}"
  connection: ssh
  loop: "{{ _cluster_selection.hosts | default([]) | map(attribute='name') }}"
  loop_control:
    loop_var: _cluster_name
  when: cluster_state == 'present' and cluster_await_ssh | bool
