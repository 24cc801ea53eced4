---
_ray_members:
  groups: ["{{ ray_head_group }}", "{{ ray_worker_group }}"]
  results: _ray_installed
_ray_head_name: "{{ lookup('gpufleet.cloud.head', ray_head_group) }}"
_ray_is_head: "{{ ray_head_group in group_names }}"
_ray_has_new_head: "{{ hostvars[_ray_head_name]._ray_head_service.started | mandatory('Ray did not start on the head.') }}"
