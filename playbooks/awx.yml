---
- name: Set AWX up
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Apply the objects with awx.awx
      gpufleet.cloud.internal.awx_apply:
        usual_objects: "{{ playbook_dir }}/../extensions/awx/objects.yml"
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        ansible_pipelining: true
