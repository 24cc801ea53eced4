---
- name: Set AWX up
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Apply the objects with awx.awx
      gpufleet.cloud.internal.awx_apply:
        objects: "{{ awx_objects | default('', true) or playbook_dir ~ '/../extensions/awx/objects.yml' }}"
        clouds: "{{ awx_clouds | default(none) }}"
        organization: "{{ awx_organization | default(none) }}"
        prefix: "{{ awx_prefix | default(none) }}"
        project_url: "{{ awx_project_url | default(none) }}"
        project_branch: "{{ awx_project_branch | default(none) }}"
        project_credential: "{{ awx_project_credential | default(none) }}"
        image: "{{ awx_image | default(none) }}"
        credentials: "{{ awx_credentials | default(none) }}"
        extra_vars: "{{ awx_extra_vars | default(none) }}"
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        ansible_pipelining: true
