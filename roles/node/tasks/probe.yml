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
