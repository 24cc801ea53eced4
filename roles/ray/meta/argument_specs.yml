---
argument_specs:
  main:
    short_description: Run Ray on a cluster
    description:
      - Installs pinned Ray and Python with uv, runs Ray under systemd with token authentication, and
        waits until every node is alive. Needs sudo.
    examples: |
      - name: Form Ray
        hosts: cluster_train
        gather_facts: false
        roles:
          - gpufleet.cloud.node
          - gpufleet.cloud.ray
    options:
      ray_version:
        description: Ray's version.
        type: str
        default: 2.61.0
      ray_python_version:
        description: Python's version, which uv downloads if the node lacks it. V(auto) keeps the one that the cluster has,
          or else takes the nodes' own if it is 3.10 or later and the same on all, or else 3.11.
        type: str
        default: auto
      ray_uv_version:
        description: uv's version.
        type: str
        default: 0.13.15
      ray_packages:
        description: More packages for Ray's environment.
        type: list
        elements: str
        default: []
      ray_wheelhouse:
        description: A directory with the wheels of Ray, uv, pip and all that they need, used in place of an index.
        type: str
      ray_wheelhouse_on_nodes:
        description: Whether that directory is on the nodes rather than on the controller.
        type: bool
        default: false
      ray_user:
        description: The user that Ray runs as. By default the one who logs in.
        type: str
      ray_port:
        description: The head's port.
        type: int
        default: 6379
      ray_dashboard_port:
        description: The dashboard's port, on the head's loopback.
        type: int
        default: 8265
      ray_object_store_memory:
        description: Bytes for each node's object store. With 0, Ray chooses.
        type: int
        default: 0
      ray_open_files:
        description: The service's limit on open files.
        type: int
        default: 65536
      ray_timeout:
        description: Seconds to wait for each stage of the start.
        type: int
        default: 300
      ray_head_group:
        description: The group of heads.
        type: str
        default: head
      ray_worker_group:
        description: The group of workers.
        type: str
        default: worker
