---
# Needs neither root nor Python.
- name: Read who may log in
  gpufleet.cloud.internal.node_keys:
    step: read
  become: false
  register: _node_keys

- name: Add and revoke keys, and give new nodes those of the others
  gpufleet.cloud.internal.node_keys:
    step: change
    members:
      groups: ["{{ node_head_group }}", "{{ node_worker_group }}"]
      results: _node_keys
    departed: []
  become: false
