---
- name: Wait for the first boot, pick an address and count GPUs
  gpufleet.cloud.internal.node_probe:
    name: "{{ inventory_hostname }}"
    node_id: "{{ gpufleet_id | default('', true) }}"
    network: "{{ node_network }}"
    private_ip: "{{ gpufleet_private_ip | default('', true) }}"
    public_ip: "{{ gpufleet_public_ip | default('', true) }}"
    accelerator: "{{ gpufleet_accelerator | default('', true) }}"
    gpus: "{{ node_gpu_count }}"
    timeout: "{{ node_timeout }}"
  become: false
  register: _node_probe

- name: Settle who may log in
  ansible.builtin.import_tasks: keys.yml
  when: not _node_has_keys | default(false)

- name: Set up the firewall, the hosts file, the GPUs, the idle probe and the volumes
  gpufleet.cloud.internal.node_configure:
    name: "{{ inventory_hostname }}"
    members: "{{ _node_members }}"
    spec: "{{ _node_spec }}"
    cloud: "{{ gpufleet_cloud | default('', true) }}"
    network_tier: "{{ gpufleet_network_tier | default('', true) }}"
    mesh_follows: "{{ _node_mesh_follows }}"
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
