---
- name: Prepare the nodes and form Slurm
  hosts: cluster_molecule_slurm
  gather_facts: false
  vars:
    ansible_pipelining: true
    slurm_settings:
      PartitionName:
        - main Nodes=ALL Default=YES
        - short Nodes=ALL MaxTime=5
  roles:
    - gpufleet.cloud.node
    - gpufleet.cloud.slurm
