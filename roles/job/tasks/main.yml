---
# No host fails before the last task, so that a gang is always stopped whole and other clusters' jobs are seen through.
- name: Run the job
  vars:
    # Keeps the secrets out of the files in which Ansible would otherwise pass a module's arguments.
    ansible_pipelining: true
  block:
    - name: Check the job and send its files
      gpufleet.cloud.internal.job_prepare:
        members: "{{ query('gpufleet.cloud.members', job_head_group, job_worker_group) }}"
        in_playbook: "{{ _job_in_playbook | default(false) }}"
      register: _job_node

    # These two only start a supervisor. The head sets the ranks off once all are there, whatever Ansible's forks is.
    - name: Start the head
      gpufleet.cloud.internal.job_start:
      when: _job_node.rank == 0
      register: _job_head
      no_log: true

    - name: Start the workers
      gpufleet.cloud.internal.job_start:
      when: _job_node.rank != 0
      register: _job_worker
      no_log: true

    - name: Watch the job
      gpufleet.cloud.internal.job_watch:
      when: _job_node.rank == 0
      register: _job_gang

    - name: Collect the results
      gpufleet.cloud.internal.job_collect:
      register: job_result

- name: Fail with the job
  ansible.builtin.fail:
    msg: "{{ job_result.error }}"
  when: job_result.error is truthy
