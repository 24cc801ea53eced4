---
- name: Find the cluster
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Put its nodes in the inventory
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: find
      vars:
        _cluster_own_groups: true
        cluster_await_ssh: false

- name: Run the job
  hosts: "{{ hostvars['localhost']._cluster_selection.group | default('!all', true) }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    ansible_pipelining: true
    ansible_python_interpreter: auto_silent
    job_head_group: "{{ hostvars['localhost']._cluster_selection.group }}_head"
    job_worker_group: "{{ hostvars['localhost']._cluster_selection.group }}_worker"
  tasks:
    # No rank starts unless all can.
    - name: Log in
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: await_ssh

    - name: Run the command on every node
      ansible.builtin.import_role:
        name: gpufleet.cloud.job
