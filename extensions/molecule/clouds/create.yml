---
- name: Rent two emulated nodes on each cloud
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Refuse a real cloud
      ansible.builtin.assert:
        that: lookup('ansible.builtin.env', 'GPUFLEET_SANDBOX_NODES') == 'full'
        fail_msg: Run this with make molecule.

    - name: Rent the clusters
      gpufleet.cloud.cluster:
        name: on-{{ item }}
        clouds: ["{{ item }}"]
        count: 2
        accelerators: H100:8
      loop: [gcp, oci, cudo, fluidstack]
