---
- name: Fail with the job
  ansible.builtin.fail:
    msg: "{{ _run.error }}"
  when: _run.error is truthy
