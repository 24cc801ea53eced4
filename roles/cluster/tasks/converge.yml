---
- name: Make the cluster {{ _cluster_state }}
  gpufleet.cloud.internal.with_variables:
    module: cluster
    options:
      state: "{{ _cluster_state }}"
    fallbacks: "{{ _cluster_fallbacks | default({}) }}"
    roles_follow: "{{ _cluster_own_groups | default(false) }}"
    node_fallbacks: "{{ _node_fallbacks | default({}) }}"
    whole_failure: "{{ _cluster_is_role | default(false) }}"
  register: cluster_result
