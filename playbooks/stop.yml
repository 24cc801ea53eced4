---
- name: Stop the cluster
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Keep the jobs in job_records from bringing it back
      gpufleet.cloud.internal.note_takedown:

    - name: Stop the cluster's nodes
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: converge
      vars:
        # Not cluster_state, which an extra variable would override.
        _cluster_state: stopped

    - name: Tell the outcome
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: report
