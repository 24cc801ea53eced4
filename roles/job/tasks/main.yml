---
# No host fails before the last task, so that a gang is always stopped whole and other clusters' jobs are seen through.
- name: Run the job
  vars:
    # Keeps the secrets out of the files in which Ansible would otherwise pass a module's arguments.
    ansible_pipelining: true
  block:
    - name: Check the job and send its files
      gpufleet.cloud.internal.job_prepare:
        members: {groups: ["{{ job_head_group }}", "{{ job_worker_group }}"]}
        announces: "{{ _job_announces | default(false) }}"
        in_playbook: "{{ _job_in_playbook | default(false) }}"
        has_set_up_buckets: "{{ _job_has_set_up_buckets | default(false) }}"
      register: _job_node

    # These two only start a supervisor. The head sets the ranks off once all are there, whatever Ansible's forks is.
    - name: Start the head
      gpufleet.cloud.internal.job_start:
        node: "{{ _job_node }}"
        gang: "{{ lookup('gpufleet.cloud.results', _job_node.names, {'node': '_job_node'}) }}"
      when: _job_node.rank == 0
      register: _job_head
      no_log: true

    - name: Start the workers
      gpufleet.cloud.internal.job_start:
        node: "{{ _job_node }}"
        head: "{{ hostvars[_job_node.head]._job_head | default({}) }}"
      when: _job_node.rank != 0
      register: _job_worker
      no_log: true

    - name: Watch the job
      gpufleet.cloud.internal.job_watch:
        head: "{{ _job_head }}"
        gang: "{{ lookup('gpufleet.cloud.results', _job_node.names, {'node': '_job_node', 'start': '_job_worker'}) }}"
      when: _job_node.rank == 0
      register: _job_gang

    - name: Collect the results
      gpufleet.cloud.internal.job_collect:
        node: "{{ _job_node }}"
        head: "{{ lookup('gpufleet.cloud.results', [_job_node.head], {'start': '_job_head', 'watch': '_job_gang'}) }}"
      register: job_result

# The run playbook fails once, at its end.
- name: Fail with the job
  ansible.builtin.fail:
    msg: "{{ job_result.error }}"
  when: job_result.error is truthy and (_job_attempt is defined or not _job_in_playbook | default(false))
