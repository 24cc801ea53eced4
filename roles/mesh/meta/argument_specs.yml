---
argument_specs:
  main:
    short_description: Link the nodes of a cluster with WireGuard
    description:
      - Gives each node a key that never leaves it and an address on the interface C(gpufleet0), which becomes its
        cluster address, and checks that peers answer there. Needs sudo.
      - Run it after the node role, and before Ray or Slurm.
    examples: |
      - name: Join the nodes with WireGuard
        hosts: cluster_train
        gather_facts: false
        roles:
          - gpufleet.cloud.node
          - gpufleet.cloud.mesh
    options:
      mesh_state:
        description: With V(absent), the mesh is removed and the cluster goes back to the nodes' own addresses.
        type: str
        choices: [present, absent]
        default: present
      mesh_port:
        description: The UDP port on every node. Left out means unchanged; at first, 51820.
        type: raw
      mesh_network:
        description: The IPv4 range of the mesh's addresses. Left out means unchanged; at first, 10.213.0.0/22.
        type: str
      mesh_mtu:
        description: The interface's MTU. With 0, it is 80 below the smallest of the nodes' own, and at most 1420. Left
          out means unchanged; at first, 0.
        type: raw
      mesh_endpoint:
        description: For one host, the address or name at which its peers reach it, if that is not found by itself.
        type: str
      mesh_timeout:
        description: Seconds to wait for the package lock.
        type: int
        default: 900
      mesh_reach_timeout:
        description: Seconds to wait for peers to answer.
        type: int
        default: 60
      mesh_head_group:
        description: The group of heads.
        type: str
        default: head
      mesh_worker_group:
        description: The group of workers.
        type: str
        default: worker
