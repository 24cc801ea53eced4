---
- name: Describe the nodes as hosts
  gpufleet.cloud.internal.select_nodes:
    clusters: "{{ _cluster_found }}"
    own_groups: "{{ _cluster_own_groups | default(false) }}"
    allow_degraded: "{{ _cluster_allow_degraded | default(false) }}"
    fallbacks: "{{ _cluster_fallbacks | default({}) }}"
    planned: "{{ ansible_check_mode }}"
  register: _cluster_selection

- name: Add the nodes
  gpufleet.cloud.internal.add_node:
    host: "{{ _cluster_host }}"
  loop: "{{ _cluster_selection.hosts | default([]) }}"
  loop_control:
    loop_var: _cluster_host
    label: "{{ _cluster_host.name }}"
  changed_when: false
