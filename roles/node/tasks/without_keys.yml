---
# For the up playbook, which settles the keys first.
- name: Look at the node
  ansible.builtin.import_tasks: probe.yml

- name: Configure the node
  ansible.builtin.import_tasks: configure.yml
