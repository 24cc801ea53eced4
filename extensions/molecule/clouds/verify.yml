---
- name: Run a Ray task on every node
  hosts: head,localhost
  gather_facts: false
  tasks:
    - name: Check that there are clusters to check
      ansible.builtin.assert:
        that: groups.head | length == 4 and groups.worker | length == 4

    - name: Check from each head
      when: inventory_hostname != 'localhost'
      block:
        - name: Wait for SSH
          ansible.builtin.wait_for_connection:
            timeout: 120

        - name: Hand out the tasks
          ansible.builtin.command:
            argv:
              - ray-python
              - -c
              - "{{ lookup('ansible.builtin.file', 'verify_head.py') }}"
          changed_when: false
          register: handed_out
          until: handed_out is success
          retries: 10
