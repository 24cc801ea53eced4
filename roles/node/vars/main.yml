---
_node_members: "{{ query('gpufleet.cloud.members', node_head_group, node_worker_group, results='_node_probe') }}"
_node_mesh_follows: "{{ node_mesh_follows | bool or 'present' in _node_members | map(attribute='mesh_state') }}"
_node_spec:
  ports: "{{ node_ports }}"
  allowed_cidrs: "{{ node_allowed_cidrs }}"
  ssh_cidrs: "{{ node_ssh_cidrs }}"
  idle_timeout: "{{ node_idle_timeout }}"
  idle_action: "{{ node_idle_action }}"
  volumes: "{{ node_volumes }}"
  of_cluster: "{{ _gpufleet_firewall | default({}) }}"
  fallbacks: "{{ _node_fallbacks | default({}) }}"
