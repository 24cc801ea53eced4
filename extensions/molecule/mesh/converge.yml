---
- name: Prepare the nodes and link them
  hosts: cluster_molecule_mesh
  gather_facts: false
  vars:
    ansible_pipelining: true
    node_mesh_follows: true
    mesh_port: 4500
    mesh_network: 192.168.77.0/28
    mesh_mtu: 1280
  roles:
    - gpufleet.cloud.node
    - gpufleet.cloud.mesh
