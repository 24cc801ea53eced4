---
- name: Show the clusters and what they cost
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Read the clouds
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: list

    - name: Show the clusters
      gpufleet.cloud.report:
        kind: status
        clusters: "{{ _cluster_listing.clusters }}"
