---
requires_ansible: ">=2.16.0"
action_groups:
  all:
    - cluster
    - cluster_info
    - fluidstack_instances
    - hyperbolic_instances
    - offer_info
plugin_routing:
  modules:
    cluster:
      action_plugin: gpufleet.cloud.controller
    cluster_info:
      action_plugin: gpufleet.cloud.controller
    fluidstack_instances:
      action_plugin: gpufleet.cloud.controller
    hyperbolic_instances:
      action_plugin: gpufleet.cloud.controller
    offer_info:
      action_plugin: gpufleet.cloud.controller
