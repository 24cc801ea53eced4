---
# _run is the record of the run, and _run.next the step that follows from it.
# Whatever fails, the last play runs: it tears down, publishes the outcome, and only then fails.
- name: Check the job, and find or rent its cluster
  hosts: localhost
  gather_facts: false
  become: false
  any_errors_fatal: false
  tasks:
    - name: Get the cluster
      ansible.builtin.import_tasks: tasks/run/begin.yml

# Ansible ends a playbook when all hosts of a play fail. So localhost is in these two plays, and leaves them at once.
- name: Prepare the nodes
  hosts: "{{ hostvars['localhost']._run.group if hostvars['localhost']._run.next | default('') == 'prepare' else '' }},localhost"
  gather_facts: false
  any_errors_fatal: false
  vars_files:
    - vars/prepare.yml
  vars:
    _node_fallbacks: "{{ hostvars['localhost']._run_needs.node_fallbacks }}"
  tasks:
    - name: Prepare them as up does
      ansible.builtin.import_tasks: tasks/run/prepare.yml

- name: Run the job
  hosts: "{{ hostvars['localhost']._run.group | default('', true) }},localhost"
  gather_facts: false
  any_errors_fatal: false
  vars:
    ansible_python_interpreter: auto_silent
    _run_record: "{{ hostvars['localhost']._run }}"
    _job_in_playbook: true
    _job_has_set_up_buckets: "{{ hostvars['localhost']._run_needs.has_set_up_buckets | default(false) }}"
    job_head_group: "{{ _run_record.group }}_head"
    job_worker_group: "{{ _run_record.group }}_worker"
  tasks:
    - name: Run it on the nodes
      ansible.builtin.import_tasks: tasks/run/job.yml

- name: Finish
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Tear down, publish and report
      ansible.builtin.import_tasks: tasks/run/finish.yml
