---
- name: Find the nodes
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Look for hosts in the inventory that were not rented
      gpufleet.cloud.internal.health_nodes:
      register: _health_own

    - name: Look for the cluster in the clouds
      when: _health_own.node_list is falsy
      block:
        - name: Read the clouds
          ansible.builtin.import_role:
            name: gpufleet.cloud.cluster
            tasks_from: list

        - name: List its nodes
          gpufleet.cloud.internal.health_nodes:
            clusters: "{{ _cluster_listing.clusters }}"
          register: _health_rented

        - name: Add those that are running
          gpufleet.cloud.internal.add_node:
            host: "{{ item }}"
          loop: "{{ _health_rented.hosts | default([]) }}"
          loop_control:
            label: "{{ item.name }}"
          changed_when: false

    - name: Settle on them
      ansible.builtin.set_fact:
        _health_node_list: "{{ _health_own.node_list or _health_rented.node_list }}"
        _health_visited: "{{ _health_own.visited or _health_rented.visited }}"

- name: Examine the nodes
  hosts: "{{ hostvars['localhost']._health_visited | default('!all', true) }}"
  gather_facts: false
  become: false
  # Each step builds on every node's answer to the one before.
  strategy: ansible.builtin.linear
  vars_files:
    - vars/health.yml
  tasks:
    - name: Check GPUs, the driver, disks and the clock
      gpufleet.cloud.internal.health_step:
        step: local_checks
      register: _health_local_checks
      # A dead GPU can hang nvidia-smi for good.
      timeout: 300
      ignore_errors: true

    - name: Reach every peer, and ask the engine
      gpufleet.cloud.internal.health_step:
        step: peers
        node_list: "{{ hostvars['localhost']._health_node_list }}"
        results: "{{ _health_results }}"
      register: _health_peers
      timeout: 300
      ignore_errors: true

    - name: Start an all-reduce
      gpufleet.cloud.internal.health_step:
        step: start
        node_list: "{{ hostvars['localhost']._health_node_list }}"
        results: "{{ _health_results }}"
      register: _health_start

    - name: Wait for the all-reduce
      gpufleet.cloud.internal.health_step:
        step: collect
        node_list: "{{ hostvars['localhost']._health_node_list }}"
        results: "{{ _health_results }}"
      register: _health_collect

- name: Give the verdict
  hosts: localhost
  gather_facts: false
  become: false
  vars_files:
    - vars/health.yml
  tasks:
    - name: Name the bad nodes
      gpufleet.cloud.internal.health_verdict:
        node_list: "{{ hostvars['localhost']._health_node_list }}"
        results: "{{ _health_results }}"
      register: _health_verdict

    - name: Publish the verdict
      ansible.builtin.set_stats:
        data:
          gpufleet_result: "{{ _health_verdict.outcome }}"
        aggregate: false

    - name: Fail unless the cluster is healthy
      ansible.builtin.fail:
        msg: "{{ _health_verdict.conclusion }}"
      when: not _health_verdict.outcome.healthy
