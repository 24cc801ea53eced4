---
argument_specs:
  main:
    short_description: Rent a cluster and put its nodes in the play's inventory
    description:
      - Run it on localhost. Every option of the M(gpufleet.cloud.cluster) module, and the inventory's
        C(address), C(hostname_suffix), C(ssh_jump_host) and C(ssh_private_key_file), is read from C(cluster_)
        plus its name.
      - The module's result is registered as C(cluster_result).
    options:
      cluster_name:
        description: The cluster's name.
        type: raw
      cluster_state:
        description: V(present), V(stopped), V(extended) or V(absent).
        type: str
        default: present
      cluster_await_ssh:
        description: Wait until each node accepts a login.
        type: bool
        default: true
      cluster_ssh_timeout:
        description: Seconds to wait for each node's SSH.
        type: int
        default: 600
