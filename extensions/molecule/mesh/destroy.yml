---
- name: Delete the cluster
  ansible.builtin.import_playbook: gpufleet.cloud.down
  vars:
    cluster_name: molecule-mesh
    cluster_clouds: [fluidstack]
