---
- name: Check each node from the inside
  hosts: all,localhost
  gather_facts: false
  tasks:
    - name: Check that there is a cluster to check
      ansible.builtin.assert:
        that: groups.cluster_molecule_mesh | length == 2

    - name: Run the checks
      ansible.builtin.script:
        cmd: verify_node.py {{ gpufleet_rank }}
        executable: python3
      changed_when: false
      when: inventory_hostname != 'localhost'
