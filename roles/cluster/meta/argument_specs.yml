---
argument_specs:
  main:
    short_description: Rent a cluster and put its nodes in the play's inventory
    description:
      - Run it on localhost. Every option of the M(gpufleet.cloud.cluster) module, and the inventory's
        C(address), C(hostname_suffix), C(ssh_jump_host) and C(ssh_private_key_file), is read from C(cluster_)
        plus its name.
      - They take any type, since a blank one counts as left out. The module's page has the details of each.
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
      cluster_workers_only:
        description: Spare the head when stopping or removing.
        type: raw
      cluster_only_launch:
        description: Remove only the nodes of this launch id.
        type: raw
      cluster_only_expired:
        description: Remove the cluster only if its expiry has passed.
        type: raw
      cluster_delete_volumes:
        description: With O(cluster_state=absent), also delete the data disks that were made for this cluster, B(and their
          data).
        type: raw
      cluster_allow_shrink:
        description: Let a lower O(cluster_count) remove the highest ranks.
        type: raw
      cluster_allow_larger:
        description: Accept an existing cluster that has more GPUs, vCPUs, memory or boot disk than were asked for.
        type: raw
      cluster_keep_ports:
        description: Open O(cluster_ports) beside those that are open, and close none.
        type: raw
      cluster_preferred_disk_size:
        description: Size of a new cluster's boot disks, on the clouds that let us choose.
        type: raw
      cluster_replace:
        description: Ids of nodes to rebuild in their ranks, with blank disks.
        type: raw
      cluster_volumes:
        description: Up to 32 data disks, which the C(node) role mounts.
        type: raw
      cluster_allowed_cidrs:
        description: Address ranges that may reach O(cluster_ports).
        type: raw
      cluster_ssh_cidrs:
        description: Address ranges that may reach SSH.
        type: raw
      cluster_ttl:
        description: A lifetime such as V(90m), V(8h) or V(2d).
        type: raw
      cluster_expires_at:
        description: Sets or moves the expiry, as in V(2030-01-31T18:00:00Z).
        type: raw
      cluster_ssh_public_keys:
        description: Public keys for new nodes, or their paths, one or a list.
        type: raw
      cluster_ssh_user:
        description: The login user to report in place of the cloud's.
        type: raw
      cluster_labels:
        description: Labels for the nodes, on clouds that have labels.
        type: raw
      cluster_owner:
        description: Whose cluster this is, on clouds that have labels.
        type: raw
      cluster_default_owner:
        description: The owner of a new cluster if O(cluster_owner) is left out. It rules no cloud out.
        type: raw
      cluster_max_owner_hourly_cost:
        description: The most US dollars an hour for all clusters of this one's owner.
        type: raw
      cluster_budget_clouds:
        description: Clouds that this limit counts even where O(cluster_clouds) leaves them out.
        type: raw
      cluster_take_over:
        description: Act on a cluster of another O(cluster_owner).
        type: raw
      cluster_expect_account:
        description: Maps a cloud to an account id.
        type: raw
      cluster_wait_timeout:
        description: Seconds for the waits of one attempt and, separately, for its rollback.
        type: raw
      cluster_wait_for_capacity:
        description: How long to keep trying while no place has the nodes, such as V(6h).
        type: raw
      cluster_count:
        description: Nodes, head included, from 1 to 1000.
        type: raw
      cluster_accelerators:
        description: GPUs of each node, such as V(H100:8), V(8xH100), V(h100) (one), V(A100-80GB:4) or V(H100-SXM:8).
        type: raw
      cluster_cpus:
        description: vCPUs of each node, as V(32) or, for at least that many, V(32+).
        type: raw
      cluster_memory:
        description: Memory of each node, as V(64) or V(64+), in GiB unless a unit is given.
        type: raw
      cluster_instance_type:
        description: An instance type, as M(gpufleet.cloud.offer_info) shows it.
        type: raw
      cluster_spot:
        description: Rent preemptible nodes.
        type: raw
      cluster_stoppable:
        description: Take only nodes that can be stopped.
        type: raw
      cluster_check_python:
        description: Refuse an image whose Python is too old for the roles.
        type: raw
      cluster_image:
        description: A machine image of the cloud.
        type: raw
      cluster_disk_size:
        description: Size of the boot disk, in GiB unless a unit is given.
        type: raw
      cluster_disk_tier:
        description: Speed of the boot disk, V(low), V(medium), V(high), V(ultra) or V(best).
        type: raw
      cluster_network_tier:
        description: V(standard), or V(best) for the cloud's fast fabric between nodes.
        type: raw
      cluster_ports:
        description: Ports to open to the outside, such as V(8080) or V(9000-9010), one or a list.
        type: raw
      cluster_max_hourly_cost:
        description: Most US dollars an hour for the whole cluster.
        type: raw
      cluster_clouds:
        description: The clouds to use, of V(gcp), V(oci), V(cudo), V(fluidstack), V(hyperbolic), V(aws) and V(lambda).
        type: raw
      cluster_infra:
        description: Where a new cluster may go, each as C(cloud[/region[/zone]]), with V(*) for any.
        type: raw
      cluster_alternatives:
        description: Up to 16 variants of the request, any of which will do.
        type: raw
      cluster_ordered:
        description: Try O(cluster_alternatives) in the order given, not by price.
        type: raw
      cluster_address:
        description: The address to connect to, V(auto), V(public) or V(private).
        type: raw
      cluster_hostname_suffix:
        description: V(cloud) appends a dot and the cloud to each host's name.
        type: raw
      cluster_ssh_jump_host:
        description: A host to connect through, as C([user@]host[:port]).
        type: raw
      cluster_ssh_private_key_file:
        description: The private key to log in with.
        type: raw
