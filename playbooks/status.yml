---
- name: Show the clusters and what they cost
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Read the clouds
      gpufleet.cloud.internal.with_variables:
        module: cluster_info
        options: {include_ports: true}
        # cluster_owner and cluster_labels describe a launch, and must not hide what others pay for.
        without: [owner, labels]
      register: _status_listing

    - name: Show the clusters
      gpufleet.cloud.internal.status:
        listing: "{{ _status_listing }}"
      register: _status_shown

    - name: Publish the clusters
      ansible.builtin.set_stats:
        data:
          gpufleet_result: "{{ _status_shown.outcome }}"
        aggregate: false
