---
- name: Delete the cluster
  ansible.builtin.import_playbook: gpufleet.cloud.down
  vars:
    cluster_name: molecule
    cluster_clouds: [hyperbolic]
