---
- name: Check each node from the inside
  hosts: all,localhost
  gather_facts: false
  tasks:
    - name: Check that there is a cluster to check
      ansible.builtin.assert:
        that: groups.cluster_molecule | length == 3

    - name: Run the checks as a job
      ansible.builtin.include_role:
        name: gpufleet.cloud.job
      vars:
        job_command: ray-python -c {{ lookup('ansible.builtin.file', 'verify_node.py') | quote }}
      when: inventory_hostname != 'localhost'
