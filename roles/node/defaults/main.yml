---
node_ports: "{{ cluster_ports | default(none) }}"
node_allowed_cidrs: "{{ cluster_allowed_cidrs | default(none) }}"
node_ssh_cidrs: "{{ cluster_ssh_cidrs | default(none) }}"
node_authorized_keys: []
node_revoked_keys: []
node_network: ""
node_gpu_count: "{{ gpufleet_accelerator_count | default(0) }}"
node_volumes: "{{ gpufleet_volumes | default([]) }}"
node_idle_timeout: ""
node_idle_action: ""
node_auto_upgrades: ""
node_trusted_interfaces: ""
node_nccl: ""
node_mesh_follows: false
node_timeout: 900
node_reach_timeout: 30
node_head_group: head
node_worker_group: worker
