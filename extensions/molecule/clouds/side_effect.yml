---
- name: Stop and resume the cluster on GCP, and leave the rest to the nodes
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop it, then resume it
      gpufleet.cloud.gcp_instances:
        name: on-gcp
        state: "{{ item }}"
      loop: [stopped, present]
      register: changes

    - name: Check that each node has a new public address
      ansible.builtin.assert:
        that: item.public_ip not in [none, hostvars[item.name].gpufleet_public_ip]
      loop: "{{ changes.results[1].cluster.nodes }}"
      loop_control:
        label: "{{ item.name }}"
