---
argument_specs:
  main:
    short_description: Rent a cluster and put its nodes in the play's inventory
    description:
      - Run it on localhost. Every option of the M(gpufleet.cloud.cluster) module, and the inventory's
        C(address), C(hostname_suffix), C(ssh_jump_host) and C(ssh_private_key_file), is read from C(cluster_)
        plus its name.
      - Give a cloud's own options, such as C(cluster_gcp_project), as variables. They cannot be role parameters.
      - The module's result is registered as C(cluster_result).
    examples: |
      - name: Rent two nodes for eight hours
        hosts: localhost
        gather_facts: false
        roles:
          - role: gpufleet.cloud.cluster
            cluster_name: train
            cluster_count: 2
            cluster_accelerators: H100:8
            cluster_ttl: 8h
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
      cluster_workers_only: &module_option
        description: The option of this name, less C(cluster_), of M(gpufleet.cloud.cluster).
        type: raw
      cluster_only_launch: *module_option
      cluster_only_expired: *module_option
      cluster_delete_volumes: *module_option
      cluster_allow_shrink: *module_option
      cluster_replace: *module_option
      cluster_volumes: *module_option
      cluster_allowed_cidrs: *module_option
      cluster_ssh_cidrs: *module_option
      cluster_ttl: *module_option
      cluster_expires_at: *module_option
      cluster_ssh_public_keys: *module_option
      cluster_ssh_user: *module_option
      cluster_labels: *module_option
      cluster_owner: *module_option
      cluster_take_over: *module_option
      cluster_expect_account: *module_option
      cluster_wait_timeout: *module_option
      cluster_count: *module_option
      cluster_accelerators: *module_option
      cluster_cpus: *module_option
      cluster_memory: *module_option
      cluster_instance_type: *module_option
      cluster_spot: *module_option
      cluster_stoppable: *module_option
      cluster_image: *module_option
      cluster_disk_size: *module_option
      cluster_disk_tier: *module_option
      cluster_network_tier: *module_option
      cluster_ports: *module_option
      cluster_max_hourly_cost: *module_option
      cluster_clouds: *module_option
      cluster_infra: *module_option
      cluster_alternatives: *module_option
      cluster_ordered: *module_option
      cluster_address: &inventory_option
        description: The option of this name, less C(cluster_), of P(gpufleet.cloud.nodes#inventory).
        type: raw
      cluster_hostname_suffix: *inventory_option
      cluster_ssh_jump_host: *inventory_option
      cluster_ssh_private_key_file: *inventory_option
