---
_slurm_members: "{{ query('gpufleet.cloud.members', slurm_head_group, slurm_worker_group, results='_slurm_installed') }}"
_slurm_is_head: "{{ slurm_head_group in group_names }}"
