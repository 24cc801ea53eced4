---
- name: Log in
  ansible.builtin.import_role:
    name: gpufleet.cloud.cluster
    tasks_from: await_ssh
