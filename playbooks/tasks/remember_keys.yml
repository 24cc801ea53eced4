---
- name: Look for the cluster
  ansible.builtin.import_role:
    name: gpufleet.cloud.cluster
    tasks_from: list

- name: Read the keys of its nodes
  gpufleet.cloud.internal.node_keys:
    step: remember
    clusters: "{{ _cluster_listing.clusters }}"
  register: _up_keys
