---
_ray_members: "{{ query('gpufleet.cloud.members', ray_head_group, ray_worker_group, results='_ray_installed') }}"
_ray_is_head: "{{ ray_head_group in group_names }}"
