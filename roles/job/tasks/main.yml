---
- name: Check that there is a command
  ansible.builtin.assert:
    that: job_command | string | trim | length > 0
    fail_msg: >-
      job_command is not set. Give it as JSON, since key=value splits at spaces: -e '{"job_command": "nvidia-smi -L"}'
    quiet: true

# Two tasks, so that every rank runs before any is awaited, whatever Ansible's forks is.
- name: Start the job
  gpufleet.cloud.job_start:
    name: "{{ inventory_hostname }}"
    members: "{{ query('gpufleet.cloud.members', job_head_group, job_worker_group) }}"
    command: "{{ job_command | string }}"
    master_port: "{{ job_master_port }}"
  register: _job_started

- name: Wait for the job
  gpufleet.cloud.job_await:
    name: "{{ inventory_hostname }}"
    folder: "{{ _job_started.folder }}"
    pid: "{{ _job_started.pid }}"
    lines: "{{ job_output_lines }}"
  register: job_result
  when: not ansible_check_mode

- name: Show the output
  gpufleet.cloud.report:
    kind: job
    host: "{{ inventory_hostname }}"
    result: "{{ job_result }}"
  when: not ansible_check_mode
