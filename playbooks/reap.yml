---
- name: Remove the clusters whose expiry has passed
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Read the clouds
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: list

    # The module reads the date again as it acts, so one that was moved meanwhile holds.
    - name: Remove each dated cluster if it has expired
      gpufleet.cloud.cluster:
        name: "{{ item.name }}"
        clouds: ["{{ item.cloud }}"]
        state: absent
        only_expired: true
      vars:
        _cluster_fixed_options: [name, clouds, state, only_expired, only_launch, workers_only, replace]
      loop: "{{ _cluster_listing.clusters | selectattr('expires_at') }}"
      loop_control:
        label: "{{ item.name }}, expires {{ item.expires_at }}"
