---
_node_members:
  groups: ["{{ node_head_group }}", "{{ node_worker_group }}"]
  results: _node_probe
_node_spec:
  ports: "{{ node_ports }}"
  allowed_cidrs: "{{ node_allowed_cidrs }}"
  ssh_cidrs: "{{ node_ssh_cidrs }}"
  idle_timeout: "{{ node_idle_timeout }}"
  idle_action: "{{ node_idle_action }}"
  volumes: "{{ node_volumes }}"
  auto_upgrades: "{{ node_auto_upgrades }}"
  trusted_interfaces: "{{ node_trusted_interfaces }}"
  nccl: "{{ node_nccl }}"
  of_cluster: "{{ _gpufleet_firewall | default({}) }}"
  fallbacks: "{{ _node_fallbacks | default({}) }}"
