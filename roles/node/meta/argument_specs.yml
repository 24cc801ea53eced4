---
argument_specs:
  main:
    short_description: Prepare the nodes of a cluster
    description:
      - Waits for the first boot, picks one address a node, fills the hosts file, installs a firewall,
        mounts volumes, watches for idleness, checks that peers connect and counts GPUs.
        It also stops automatic upgrades, readies the GPUs and sets NCCL's cards. Needs sudo.
    examples: |
      - name: Prepare the nodes
        hosts: cluster_train
        gather_facts: false
        roles:
          - gpufleet.cloud.node
    options:
      node_ports:
        description: Ports to open to the outside. Left out means unchanged, and an empty list closes
          them.
        type: raw
      node_allowed_cidrs:
        description: Who may reach those ports. Left out means unchanged; at first, everybody.
        type: raw
      node_ssh_cidrs:
        description: Who may reach SSH, besides peers and the controller. Left out means unchanged; at
          first, everybody.
        type: raw
      node_authorized_keys:
        description: Public keys, or files of them, to add for the login user. Keys that are there already stay.
        type: raw
        default: []
      node_revoked_keys:
        description: Public keys, files of them or SHA256 fingerprints, to remove. The run's own key is refused.
        type: raw
        default: []
      node_network:
        description: 'Which address peers use: V(auto), V(private), V(public), an address range or an
          interface. Left out means unchanged; at first, V(auto).'
        type: str
      node_gpu_count:
        description: The least number of GPUs that the driver must show. Too few AMD GPUs give a warning.
        type: raw
      node_volumes:
        description: Volumes to mount, each with C(name), C(path), and C(devices) or C(filesystem). By default,
          those that the cloud has attached.
        type: raw
      node_idle_timeout:
        description: How long the cluster may be idle before the reap playbook acts, such as V(30m), or V(off).
          Left out means unchanged; at first, V(off).
        type: raw
      node_idle_action:
        description: What reap then does, V(down) or V(stop). Left out means unchanged; at first, V(down).
        type: raw
      node_auto_upgrades:
        description: Let the image go on upgrading itself, which can break the GPU driver under a job. Left out means
          unchanged; at first, V(false).
        type: raw
      node_trusted_interfaces:
        description: Interfaces on which everything is let in, such as V(tailscale0). Left out means unchanged.
        type: raw
      node_nccl:
        description: Settings for C(/etc/nccl.conf), over those that the role derives. A null value keeps one of those
          out. Left out means unchanged.
        type: raw
      node_mesh_follows:
        description: The mesh role runs next, so the nodes need not reach each other directly on every port.
        type: bool
        default: false
      node_timeout:
        description: Seconds to wait for cloud-init, for an upgrade that is underway, and for the package lock.
        type: int
        default: 900
      node_reach_timeout:
        description: Seconds to wait for peers to answer.
        type: int
        default: 30
      node_head_group:
        description: The group of heads.
        type: str
        default: head
      node_worker_group:
        description: The group of workers.
        type: str
        default: worker
