---
# _run is the record of the run, and _run.next the step that follows from it.
# Whatever fails, the last play runs: it tears down, publishes the outcome, and only then fails.
# Included paths have defaults because ansible-core 2.16 reads them again, without the hosts' variables.
- name: Run a job
  hosts: localhost
  gather_facts: false
  become: false
  any_errors_fatal: false
  tasks:
    - name: Get the cluster, and run the job if it is ready
      ansible.builtin.import_tasks: tasks/run/begin.yml

# Ansible ends a playbook when all hosts of a play fail. So localhost is in this play, and leaves it at once.
- name: Prepare new nodes, and run the job on them
  hosts: >-
    {{ hostvars['localhost']._run.group ~ ',localhost'
       if hostvars['localhost']._run.next | default('') in ('prepare', 'log_in', 'attach') else '!all' }}
  gather_facts: false
  any_errors_fatal: false
  vars_files:
    - vars/prepare.yml
  vars:
    _node_fallbacks: "{{ hostvars['localhost']._run_needs.node_fallbacks }}"
    _run_record: "{{ hostvars['localhost']._run }}"
    _job_in_playbook: true
    _job_announces: "{{ not _run_record.plan.launch and _job_attempt is not defined }}"
    _job_has_set_up_buckets: "{{ hostvars['localhost']._run_needs.has_set_up_buckets | default(false) }}"
    job_head_group: "{{ _run_record.group }}_head"
    job_worker_group: "{{ _run_record.group }}_worker"
  tasks:
    - name: Leave the controller out
      ansible.builtin.meta: end_host
      when: inventory_hostname == 'localhost'

    - name: Get the nodes ready
      ansible.builtin.include_tasks: tasks/run/{{ _run_record.next | default('log_in') }}.yml
      when: _run_record.next != 'attach'

    - name: Run the job as the role does
      ansible.builtin.include_tasks: tasks/run/job.yml

- name: Finish
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Sum the job up
      gpufleet.cloud.internal.run_record:
        record: "{{ _run }}"
        results: "{{ lookup('gpufleet.cloud.results', groups[_run.group or ''] | default([]), _run_registered) }}"
      vars:
        _run_registered: {run_id: _run_id, login: _cluster_login, start: _job_head, result: job_result}
      register: _run

    - name: Tear down, or fail with the job
      ansible.builtin.include_tasks:
        file: tasks/run/{{ 'tear_down' if _run.next | default('') == 'tear_down' else 'fail' }}.yml
      when: _run.next == 'tear_down' or _run.error is truthy
