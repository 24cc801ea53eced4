---
- name: List the clusters
  gpufleet.cloud.internal.with_variables:
    module: cluster_info
    without: [owner, labels, include_ports]
    fallbacks: "{{ _cluster_switches | default({}) }}"
  register: _cluster_listing
