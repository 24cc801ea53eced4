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
      gpufleet.cloud.internal.report:
        kind: status
        listing: "{{ _cluster_listing }}"

    - name: Publish the clusters
      ansible.builtin.set_stats:
        data:
          gpufleet_result:
            clusters: "{{ _cluster_listing.clusters }}"
            leftovers: "{{ _cluster_listing.leftovers }}"
        aggregate: false
