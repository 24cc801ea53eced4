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
  action:
    internal.mesh_await:
      redirect: gpufleet.cloud.internal.on_node
    internal.mesh_configure:
      redirect: gpufleet.cloud.internal.on_node
    internal.mesh_prepare:
      redirect: gpufleet.cloud.internal.on_node
    internal.node_probe:
      redirect: gpufleet.cloud.internal.on_node
    internal.node_reach:
      redirect: gpufleet.cloud.internal.on_node
    internal.ray_await:
      redirect: gpufleet.cloud.internal.on_node
    internal.ray_probe:
      redirect: gpufleet.cloud.internal.on_node
    internal.ray_service:
      redirect: gpufleet.cloud.internal.on_node
    internal.ray_token:
      redirect: gpufleet.cloud.internal.on_node
    internal.shared_folder:
      redirect: gpufleet.cloud.internal.on_node
    internal.slurm_await:
      redirect: gpufleet.cloud.internal.on_node
    internal.slurm_install:
      redirect: gpufleet.cloud.internal.on_node
    internal.slurm_keys:
      redirect: gpufleet.cloud.internal.on_node
    internal.slurm_service:
      redirect: gpufleet.cloud.internal.on_node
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
