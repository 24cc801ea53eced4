---
- name: Install WireGuard and make each node's key
  gpufleet.cloud.internal.mesh_prepare:
    name: "{{ inventory_hostname }}"
    state: "{{ mesh_state }}"
    endpoint: "{{ mesh_endpoint }}"
    private_ip: "{{ gpufleet_private_ip | default('', true) }}"
    public_ip: "{{ gpufleet_public_ip | default('', true) }}"
    timeout: "{{ mesh_timeout }}"
  become: true
  register: _mesh_prepared

- name: Make the mesh {{ mesh_state }}
  gpufleet.cloud.internal.mesh_configure:
    name: "{{ inventory_hostname }}"
    members: "{{ _mesh_members }}"
    state: "{{ mesh_state }}"
    port: "{{ mesh_port }}"
    network: "{{ mesh_network }}"
    mtu: "{{ mesh_mtu }}"
  become: true
  register: _mesh_configured

- name: Check that the peers answer through the mesh
  gpufleet.cloud.internal.mesh_await:
    name: "{{ inventory_hostname }}"
    members: "{{ _mesh_members }}"
    timeout: "{{ mesh_reach_timeout }}"
  become: true
  when: mesh_state == 'present' and not ansible_check_mode

- name: Publish the cluster address # noqa: var-naming[no-role-prefix] - these are the node role's facts
  ansible.builtin.set_fact:
    node_address: "{{ _mesh_configured.address }}"
    node_interface: "{{ _mesh_configured.interface }}"
