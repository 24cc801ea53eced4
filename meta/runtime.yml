---
requires_ansible: ">=2.16.0"
action_groups:
  all:
    - account_info
    - aws_instances
    - cluster
    - cluster_info
    - cudo_instances
    - fluidstack_instances
    - gcp_instances
    - hyperbolic_instances
    - image
    - lambda_instances
    - oci_instances
    - offer_info
plugin_routing:
  modules:
    account_info:
      action_plugin: gpufleet.cloud.controller
    internal.auto_teardown:
      action_plugin: gpufleet.cloud.controller
    aws_instances:
      action_plugin: gpufleet.cloud.controller
    cluster:
      action_plugin: gpufleet.cloud.controller
    cluster_info:
      action_plugin: gpufleet.cloud.controller
    cudo_instances:
      action_plugin: gpufleet.cloud.controller
    fluidstack_instances:
      action_plugin: gpufleet.cloud.controller
    gcp_instances:
      action_plugin: gpufleet.cloud.controller
    hyperbolic_instances:
      action_plugin: gpufleet.cloud.controller
    image:
      action_plugin: gpufleet.cloud.controller
    lambda_instances:
      action_plugin: gpufleet.cloud.controller
    oci_instances:
      action_plugin: gpufleet.cloud.controller
    offer_info:
      action_plugin: gpufleet.cloud.controller
    internal.preflight:
      action_plugin: gpufleet.cloud.controller
    internal.reap_clouds:
      action_plugin: gpufleet.cloud.controller
    internal.mesh_await:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.mesh_configure:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.mesh_prepare:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.node_probe:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.node_reach:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.ray_await:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.ray_probe:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.ray_service:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.ray_token:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.shared_folder:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.slurm_await:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.slurm_install:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.slurm_keys:
      action_plugin: gpufleet.cloud.internal.on_node
    internal.slurm_service:
      action_plugin: gpufleet.cloud.internal.on_node
