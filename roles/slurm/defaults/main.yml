---
slurm_settings: ""
slurm_user: ""
slurm_timeout: 300
slurm_drain_timeout: 600
slurm_head_group: head
slurm_worker_group: worker
