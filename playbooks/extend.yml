---
- name: Move the cluster's expiry
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Rewrite the date on its nodes
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: converge
      vars:
        # Not cluster_state, which an extra variable would override.
        _cluster_state: extended

    - name: Tell the outcome
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: report
