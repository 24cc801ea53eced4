---
- name: Remove the cluster
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Keep the jobs in job_records from bringing it back
      gpufleet.cloud.internal.note_takedown:

    - name: Remove the cluster's nodes
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: converge
      vars:
        # Not cluster_state, which an extra variable would override.
        _cluster_state: absent

    - name: Remove the cluster's ssh config
      gpufleet.cloud.internal.ssh_config:
        cluster: "{{ cluster_result.cluster.name }}"
        hosts: []
      when: cluster_result.cluster.state == 'absent'

    - name: Delete the buckets that were to go with it
      gpufleet.cloud.internal.delete_buckets:
        cluster: "{{ cluster_result.cluster.name }}"
      when: cluster_result.cluster.state == 'absent'

    - name: Tell the outcome
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: report
