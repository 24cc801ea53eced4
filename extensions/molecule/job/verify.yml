---
- name: Check what needs a real machine
  hosts: all,localhost
  gather_facts: false
  tasks:
    - name: Check that there is a cluster to check
      ansible.builtin.assert:
        that: groups.cluster_gang | length == 2

    - name: Leave the controller out
      ansible.builtin.meta: end_host
      when: inventory_hostname == 'localhost'

    - name: Run a task whose worker fails at the end
      block:
        - name: Run the task
          ansible.builtin.import_role:
            name: gpufleet.cloud.job
          vars:
            job_task: verify_task.yaml
      rescue:
        - name: Check that it failed where it was meant to
          ansible.builtin.assert:
            that: job_result.failed_rc == 42
            fail_msg: "{{ job_result.error }}"

    - name: Look for what the job started as root
      ansible.builtin.command: pgrep --exact sleep
      changed_when: false
      register: leftovers
      failed_when: leftovers.rc != 1 or job_result.failed_node != 'gang-worker-1'
