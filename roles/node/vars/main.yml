---
_node_members: "{{ query('gpufleet.cloud.members', node_head_group, node_worker_group, results='_node_probe') }}"
