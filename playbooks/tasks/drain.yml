---
# Planned first, so that no node is drained for a change that the cloud would refuse.
- name: See which nodes would go
  gpufleet.cloud.internal.with_variables:
    module: cluster
    options: {state: present}
    fallbacks: "{{ _cluster_fallbacks | default({}) }}"
    node_fallbacks: "{{ _node_fallbacks | default({}) }}"
  check_mode: true
  changed_when: false
  register: _up_plan

# A head that is stopped, or about to be replaced, runs no job.
- name: Drain them through the head
  when:
    - _up_plan.removed is truthy
    - _up_plan.cluster.nodes[0].state == 'running'
  block:
    - name: Put the head in the inventory
      ansible.builtin.include_role:
        name: gpufleet.cloud.cluster
        tasks_from: add_nodes
      vars:
        _cluster_found: ["{{ _up_plan.cluster | combine({'count': 1, 'nodes': _up_plan.cluster.nodes[:1]}) }}"]

    - name: Drain Slurm's nodes
      ansible.builtin.include_role:
        name: gpufleet.cloud.slurm
        tasks_from: drain
      vars:
        _slurm_head: "{{ _cluster_selection.hosts[0].name }}"
        _slurm_staying: "{{ _up_plan.cluster.nodes | map(attribute='name') }}"
