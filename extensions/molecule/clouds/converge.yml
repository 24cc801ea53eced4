---
- name: Form Ray on all four clusters in one play
  hosts: gpufleet
  gather_facts: false
  vars:
    ray_object_store_memory: 100000000
    ray_timeout: 600
  pre_tasks:
    - name: Wait for SSH
      ansible.builtin.wait_for_connection:
        timeout: 120
  roles:
    - gpufleet.cloud.node
    - gpufleet.cloud.ray
