---
# For localhost. _up_default_engine replaces Ray as the engine of a cluster that has none yet.
- name: Check the settings before anything is rented
  gpufleet.cloud.internal.up_settings:
    default_engine: "{{ _up_default_engine | default('ray') }}"
  register: _up_settings

- name: Check the node role's settings too
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
    tasks_from: check

- name: See to the nodes that will go
  ansible.builtin.include_tasks: "{{ _up_step }}.yml"
  loop: "{{ _up_settings.first_steps }}"
  loop_control:
    loop_var: _up_step

- name: Rent, and tell later jobs of a workflow what was rented
  block:
    - name: Rent the nodes
      ansible.builtin.import_role:
        name: gpufleet.cloud.cluster
        tasks_from: converge
      vars:
        _cluster_state: present
        _cluster_own_groups: true

  always:
    - name: Publish gpufleet_result
      gpufleet.cloud.internal.publish_launch:
        result: "{{ cluster_result | default({}) }}"

- name: Put the nodes in the inventory
  ansible.builtin.import_role:
    name: gpufleet.cloud.cluster
    tasks_from: add_nodes
  vars:
    _cluster_found: ["{{ cluster_result.cluster }}"]
    _cluster_own_groups: true

- name: Write the ssh config
  gpufleet.cloud.internal.ssh_config:
    cluster: "{{ cluster_result.cluster.name }}"
    hosts: "{{ _cluster_selection.hosts }}"
  register: _up_ssh_config
  when: _cluster_selection.hosts is truthy
