---
# Rents one real node, runs a command on it and deletes it. It costs money: see docs/clouds.md.
- name: Try a real cloud
  hosts: localhost
  gather_facts: false
  vars:
    cluster_name: gpufleet-smoke
    cluster_clouds: ["{{ smoke_cloud }}"]
    cluster_count: 1
    cluster_accelerators: "{{ smoke_accelerators | default('') }}"
    # Where a cloud publishes no prices, the cap is its smallest node without a GPU.
    smoke_is_unpriced: "{{ smoke_max_hourly_cost | default('') == 'unpriced' and not cluster_accelerators }}"
    cluster_max_hourly_cost: "{{ '' if smoke_is_unpriced | bool else smoke_max_hourly_cost }}"
    cluster_ttl: 45m
    cluster_wait_timeout: 1200
  tasks:
    - name: Insist on a cloud and a ceiling
      ansible.builtin.assert:
        that:
          - smoke_cloud | default('') is truthy
          - smoke_is_unpriced | bool or 0 < smoke_max_hourly_cost | default(0) | float <= 10
        fail_msg: Set smoke_cloud, and smoke_max_hourly_cost to at most 10 US dollars.
        quiet: true

    - name: Rent, use and delete one node
      block:
        - name: Rent the node and log in
          ansible.builtin.import_role:
            name: gpufleet.cloud.cluster

        - name: Run a command on it
          ansible.builtin.ping:
          delegate_to: gpufleet-smoke-head
          ignore_unreachable: true
          register: smoke_ping

        - name: Ask for the same cluster again
          gpufleet.cloud.cluster:
            name: "{{ cluster_name }}"
            clouds: "{{ cluster_clouds }}"
            max_hourly_cost: "{{ cluster_max_hourly_cost }}"
            ttl: "{{ cluster_ttl }}"
          register: smoke_again

        - name: Expect an answer and no change
          ansible.builtin.assert:
            that:
              - smoke_ping.ping | default('') == 'pong'
              - smoke_again is not changed
      always:
        - name: Delete what this run rented
          gpufleet.cloud.cluster:
            name: "{{ cluster_name }}"
            clouds: "{{ cluster_clouds }}"
            state: absent
            only_launch: "{{ item.launch_id }}"
          loop: "{{ [smoke_again | default({}), cluster_result | default({})] | selectattr('launch_id', 'defined') }}"
          loop_control:
            label: "{{ item.launch_id }}"

    - name: Look for anything left
      gpufleet.cloud.cluster_info:
        name: "{{ cluster_name }}"
        clouds: "{{ cluster_clouds }}"
      register: smoke_left
      failed_when: smoke_left.clusters is truthy or smoke_left.leftovers is truthy
