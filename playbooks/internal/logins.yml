---
# For a job's recovery, which asks the nodes itself, and must reach them as Ansible does.
- name: Find the nodes that run
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Put them in the inventory
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: find
      vars:
        _cluster_own_groups: true
        _cluster_allow_degraded: true

- name: Say how they are reached
  hosts: "{{ hostvars['localhost']._cluster_selection.group | default('!all', true) }}"
  gather_facts: false
  tasks:
    - name: Hand the login over
      gpufleet.cloud.internal.hand_over:
        folder: "{{ _job_attempt.folder }}"
