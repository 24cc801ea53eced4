---
- name: Bring the cluster to its state
  ansible.builtin.import_tasks: converge.yml
  vars:
    _cluster_state: "{{ cluster_state }}"
