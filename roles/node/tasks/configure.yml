---
- name: Set up the firewall, the hosts file, the GPUs, the idle probe and the volumes
  gpufleet.cloud.internal.node_configure:
    name: "{{ inventory_hostname }}"
    members: "{{ _node_members }}"
    spec: "{{ _node_spec }}"
    cloud: "{{ gpufleet_cloud | default('', true) }}"
    network_tier: "{{ gpufleet_network_tier | default('', true) }}"
    mesh_follows: "{{ node_mesh_follows | bool }}"
    up_spec: "{{ _up_spec if _node_is_in_up | default(false) else none }}"
    timeout: "{{ node_timeout }}"
  become: true
  register: _node_configured

- name: Check that the peers answer
  gpufleet.cloud.internal.node_reach:
    name: "{{ inventory_hostname }}"
    members: "{{ _node_members }}"
    timeout: "{{ node_reach_timeout }}"
  when: not ansible_check_mode and not _node_configured.mesh_follows

- name: Publish the cluster address
  ansible.builtin.set_fact:
    node_address: "{{ _node_configured.address }}"
    node_interface: "{{ _node_configured.interface }}"
