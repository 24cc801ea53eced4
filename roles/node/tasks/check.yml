---
# For a playbook to run before it rents anything. It contacts no node.
- name: Check the node role's variables
  gpufleet.cloud.internal.node_check:
    spec: "{{ _node_spec }}"
  register: _node_check
