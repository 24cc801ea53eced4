---
- name: Rent the cluster
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Check the engine's settings before anything is rented
      ansible.builtin.assert:
        that: item.holds | bool
        fail_msg: "{{ item.otherwise }}"
        quiet: true
      loop:
        - holds: "{{ cluster_engine | default('ray', true) | trim | lower in ['ray', 'none'] }}"
          otherwise: cluster_engine must be ray or none.
        - holds: >-
            {{ not ray_wheelhouse | default('') or ray_wheelhouse_on_nodes | default(false) | bool
               or ray_wheelhouse | expanduser is directory }}
          otherwise: ray_wheelhouse is not a folder on the controller.
      loop_control:
        label: engine

    - name: Rent the nodes
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: converge
      vars:
        _cluster_state: present
        _cluster_own_groups: true
        cluster_await_ssh: false

    - name: Show the plan
      gpufleet.cloud.report:
        kind: outcome
        result: "{{ cluster_result }}"
        planned: true
      when: ansible_check_mode

- name: Prepare the nodes
  hosts: "{{ hostvars['localhost']._cluster_selection.group | default('!all', true) }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    ansible_pipelining: true
    ansible_python_interpreter: auto_silent
    _up_engine: "{{ cluster_engine | default('ray', true) | trim | lower }}"
    _up_group: "{{ hostvars['localhost']._cluster_selection.group }}"
    _up_cluster: "{{ hostvars['localhost'].cluster_result.cluster }}"
    node_head_group: "{{ _up_group }}_head"
    node_worker_group: "{{ _up_group }}_worker"
    ray_head_group: "{{ _up_group }}_head"
    ray_worker_group: "{{ _up_group }}_worker"
  tasks:
    - name: Make the nodes ready
      block:
        - name: Log in
          ansible.builtin.import_role:
            name: gpufleet.cloud.cluster
            tasks_from: await_ssh

        - name: Refuse what needs root on a node without it
          ansible.builtin.fail:
            msg: >-
              {{ inventory_hostname }} has no passwordless sudo, which Ray and the firewall need.
              With cluster_engine=none and no address ranges, the nodes are left as they are and can still run jobs.
          when:
            - not _cluster_login.has_root
            - _up_engine != 'none' or node_ssh_cidrs is truthy or node_allowed_cidrs is truthy

        - name: Say that a node without root stays as it is
          gpufleet.cloud.report:
            lines: ["{{ inventory_hostname }} has no passwordless sudo, so it gets no firewall and no checks."]
          when: not _cluster_login.has_root

        - name: Prepare each node
          ansible.builtin.import_role:
            name: gpufleet.cloud.node
          when: _cluster_login.has_root

        - name: Form Ray
          ansible.builtin.import_role:
            name: gpufleet.cloud.ray
          when: _up_engine == 'ray'

        - name: Show how to use the cluster
          gpufleet.cloud.report:
            kind: up
            cluster: "{{ _up_cluster }}"
            hosts: "{{ hostvars['localhost']._cluster_selection.hosts }}"
            dashboard_port: "{{ ray_dashboard_port if _up_engine == 'ray' else none }}"
          when: gpufleet_role == 'head' and not ansible_check_mode

      rescue:
        - name: Say that the cluster still bills # noqa: run-once[task]
          gpufleet.cloud.report:
            kind: unfinished
            cluster: "{{ _up_cluster }}"
          run_once: true

        - name: Fail the run # noqa: run-once[task]
          ansible.builtin.fail:
            msg: The cluster is rented but not ready.
          run_once: true
