---
- name: Prepare the nodes and form Ray
  hosts: cluster_molecule
  gather_facts: false
  vars:
    ansible_pipelining: true
    node_ports: [8080]
    ray_open_files: 16384
    ray_object_store_memory: 100000000
  roles:
    - gpufleet.cloud.node
    - gpufleet.cloud.ray
