---
# Whatever fails, the last play runs: it tears down, publishes the outcome, and only then fails.
- name: Check the job, and find or rent its cluster
  hosts: localhost
  gather_facts: false
  become: false
  any_errors_fatal: false
  tasks:
    - name: Start afresh
      ansible.builtin.set_fact:
        _run_group: ""
        _run_failure: ""
        _run_is_renting: false

    - name: Get the cluster
      block:
        - name: Check the job before anything is rented
          gpufleet.cloud.internal.job_plan:
          register: _run_plan

        - name: Bring the cluster up
          ansible.builtin.include_tasks: tasks/run_launch.yml
          when: _run_plan.launch

        - name: Find the cluster
          ansible.builtin.include_tasks: tasks/run_find.yml
          when: not _run_plan.launch

        - name: Note the cluster's hosts
          ansible.builtin.set_fact:
            _run_group: "{{ _cluster_selection.group | default('', true) }}"

      rescue:
        - name: Keep the failure for the end
          ansible.builtin.set_fact:
            _run_failure: "{{ ansible_failed_result.msg | default('See the error above.') }}"

# Ansible ends a playbook when all hosts of a play fail. So localhost is in these two plays, and leaves them at once.
- name: Prepare the nodes
  hosts: "{{ (hostvars['localhost']._run_group if hostvars['localhost']._run_is_renting | default(false) else '') ~ ',localhost' }}"
  gather_facts: false
  any_errors_fatal: false
  vars_files:
    - vars/prepare.yml
  vars:
    _node_fallbacks: "{{ hostvars['localhost']._run_needs.node_fallbacks }}"
  tasks:
    - name: Leave the controller out
      ansible.builtin.meta: end_host
      when: inventory_hostname == 'localhost'

    - name: Prepare them as up does
      ansible.builtin.import_tasks: tasks/prepare.yml

    - name: Refuse an autostop that nothing would carry out
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} has no passwordless sudo, which the task's resources.autostop needs."
      when: _node_fallbacks.idle_action is defined and not _cluster_login.has_root

- name: Run the job
  hosts: "{{ hostvars['localhost']._run_group | default('') }},localhost"
  gather_facts: false
  any_errors_fatal: false
  vars:
    ansible_python_interpreter: auto_silent
    _run_nodes: "{{ hostvars['localhost']._run_group }}"
    _job_in_playbook: true
    job_head_group: "{{ _run_nodes }}_head"
    job_worker_group: "{{ _run_nodes }}_worker"
  tasks:
    - name: Leave the controller out
      ansible.builtin.meta: end_host
      when: inventory_hostname == 'localhost'

    # Not an import, whose skipped task would overwrite the login of the play before.
    - name: Log in
      ansible.builtin.include_role:
        name: gpufleet.cloud.cluster
        tasks_from: await_ssh
      when: hostvars['localhost']._run_plan.action == 'run' and not hostvars['localhost']._run_plan.launch

    - name: Start no rank unless all can
      ansible.builtin.meta: end_host
      when: groups[_run_nodes] is not subset(ansible_play_hosts)

    - name: Mark the results as this run's
      ansible.builtin.set_fact:
        _run_id: "{{ hostvars['localhost']._run_plan.run_id }}"
        _job_head: {}
        job_result: {} # noqa: var-naming[no-role-prefix]

    - name: Run the job on the nodes
      ansible.builtin.import_role:
        name: gpufleet.cloud.job

- name: Finish
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Tear down, publish and report
      ansible.builtin.import_tasks: tasks/run_finish.yml
