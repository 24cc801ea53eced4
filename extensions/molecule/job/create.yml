---
- name: Rent two emulated nodes
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Refuse a real cloud
      ansible.builtin.assert:
        that: lookup('ansible.builtin.env', 'GPUFLEET_SANDBOX_NODES') == 'full'
        fail_msg: Run this with make molecule.

    - name: Rent the cluster
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
      vars:
        cluster_name: gang
        cluster_count: 2
        cluster_accelerators: L40:1
        cluster_clouds: [fluidstack]
