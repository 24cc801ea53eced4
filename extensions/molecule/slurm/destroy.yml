---
- name: Delete the cluster
  ansible.builtin.import_playbook: gpufleet.cloud.down
  vars:
    cluster_name: molecule-slurm
    cluster_clouds: [hyperbolic]
