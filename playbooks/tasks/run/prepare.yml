---
- name: Prepare them as up does
  ansible.builtin.import_tasks: ../prepare.yml

- name: Refuse an autostop that nothing would carry out
  ansible.builtin.fail:
    msg: "{{ inventory_hostname }} has no passwordless sudo or no systemd, which the task's resources.autostop needs."
  when: _node_fallbacks.idle_action is defined and not _cluster_login.has_root
