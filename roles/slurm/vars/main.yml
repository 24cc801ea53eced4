---
_slurm_members:
  groups: ["{{ slurm_head_group }}", "{{ slurm_worker_group }}"]
  results: _slurm_installed
_slurm_head_name: "{{ lookup('gpufleet.cloud.head', slurm_head_group) }}"
_slurm_is_head: "{{ slurm_head_group in group_names }}"
