---
- name: List the clusters
  gpufleet.cloud.internal.with_variables:
    module: cluster_info
  register: _cluster_listing
