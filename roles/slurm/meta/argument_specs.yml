---
argument_specs:
  main:
    short_description: Run Slurm on a cluster
    description:
      - Installs munge and Slurm from the distribution, configures them from the CPUs, memory and GPU devices that it
        measures, and waits until every node takes jobs. The head computes too, and can ssh to every node. Needs sudo.
    examples: |
      - name: Form Slurm
        hosts: cluster_train
        gather_facts: false
        roles:
          - gpufleet.cloud.node
          - gpufleet.cloud.slurm
    options:
      slurm_settings:
        description: A mapping of slurm.conf settings to add or replace. A list gives a line for each item, and null
          removes a line. Left out means unchanged, and an empty mapping goes back to the role's own.
        type: raw
      slurm_user:
        description: The user who can ssh from the head to the other nodes. By default the one who logs in.
        type: str
      slurm_timeout:
        description: Seconds to wait for the package lock, and for each stage of the start.
        type: int
        default: 300
      slurm_drain_timeout:
        description: Seconds to wait for the jobs on nodes that leave the cluster.
        type: int
        default: 600
      slurm_head_group:
        description: The group of heads.
        type: str
        default: head
      slurm_worker_group:
        description: The group of workers.
        type: str
        default: worker
