---
- name: Rent the cluster
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Rent, resume or resize it
      ansible.builtin.import_tasks: tasks/rent.yml

- name: Prepare the nodes
  hosts: "{{ hostvars['localhost']._cluster_selection.group | default('!all', true) }}"
  gather_facts: false
  any_errors_fatal: true
  vars_files:
    - vars/prepare.yml
  tasks:
    - name: Make the nodes ready
      block:
        - name: Prepare the nodes and form the engine
          ansible.builtin.import_tasks: tasks/prepare.yml

      rescue:
        - name: Say that the cluster still bills # noqa: run-once[task]
          gpufleet.cloud.internal.report:
            kind: unfinished
            cluster: "{{ _up_cluster }}"
          run_once: true

        - name: Fail the run # noqa: run-once[task]
          ansible.builtin.fail:
            msg: The cluster is rented but not ready.
          run_once: true
