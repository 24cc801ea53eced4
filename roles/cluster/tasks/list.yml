---
- name: List the clusters
  gpufleet.cloud.cluster_info:
  vars:
    _cluster_fixed_options: []
  register: _cluster_listing
