---
- name: Look for the cluster
  ansible.builtin.import_tasks: list.yml

- name: Put its nodes in the inventory
  ansible.builtin.import_tasks: add_nodes.yml
  vars:
    _cluster_found: "{{ _cluster_listing.clusters }}"
