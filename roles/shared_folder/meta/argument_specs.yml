---
argument_specs:
  main:
    short_description: Give all nodes of a cluster one folder from the head
    description:
      - The head serves the folder to its workers' cluster addresses, and they mount it at the same path. Needs sudo.
      - Run it after the node role, and after the mesh role where the nodes have no private network.
    examples: |
      - name: Share /shared
        hosts: cluster_train
        gather_facts: false
        roles:
          - gpufleet.cloud.node
          - gpufleet.cloud.shared_folder
    options:
      shared_folder_path:
        description: The folder, or V(false) to stop sharing it. Left out means unchanged; at first, C(/shared).
        type: raw
      shared_folder_protocol:
        description: V(nfs), V(sshfs), or V(auto) for NFS where every kernel has it. Left out means unchanged; at first,
          V(auto).
        type: str
      shared_folder_timeout:
        description: Seconds to wait for the package lock.
        type: int
        default: 900
      shared_folder_head_group:
        description: The group of heads.
        type: str
        default: head
      shared_folder_worker_group:
        description: The group of workers.
        type: str
        default: worker
