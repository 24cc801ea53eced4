---
- name: Wait for the first boot, pick an address and count GPUs
  gpufleet.cloud.node_probe:
    name: "{{ inventory_hostname }}"
    network: "{{ node_network }}"
    private_ip: "{{ gpufleet_private_ip | default('', true) }}"
    public_ip: "{{ gpufleet_public_ip | default('', true) }}"
    gpus: "{{ node_gpu_count }}"
    timeout: "{{ node_timeout }}"
  become: false
  register: _node_probe

- name: Set up the firewall, the hosts file and the limits
  gpufleet.cloud.node_configure:
    name: "{{ inventory_hostname }}"
    members: "{{ _node_members }}"
    ports: "{{ node_ports }}"
    allowed_cidrs: "{{ node_allowed_cidrs }}"
    ssh_cidrs: "{{ node_ssh_cidrs }}"
    timeout: "{{ node_timeout }}"
  become: true

- name: Check that the peers answer
  gpufleet.cloud.node_reach:
    name: "{{ inventory_hostname }}"
    members: "{{ _node_members }}"
    timeout: "{{ node_reach_timeout }}"
  when: not ansible_check_mode

- name: Publish the cluster address
  ansible.builtin.set_fact:
    node_address: "{{ _node_probe.address }}"
    node_interface: "{{ _node_probe.interface }}"
