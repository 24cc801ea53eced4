---
- name: Give the cluster back
  ansible.builtin.import_playbook: gpufleet.cloud.down
  vars:
    cluster_name: gang
    cluster_clouds: [fluidstack]
