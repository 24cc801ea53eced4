---
- name: Look at the node
  ansible.builtin.import_tasks: probe.yml

- name: Settle who may log in
  ansible.builtin.import_tasks: keys.yml

- name: Configure the node
  ansible.builtin.import_tasks: configure.yml
