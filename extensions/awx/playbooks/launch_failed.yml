---
- name: Mark the workflow as failed
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Fail after the rollback
      ansible.builtin.fail:
        msg: >-
          The launch failed, and the rollback removed {{ gpufleet_result.removed | default([]) | length }} node(s).
          The first failed step of the workflow shows the cause.
