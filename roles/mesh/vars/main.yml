---
_mesh_members: "{{ query('gpufleet.cloud.members', mesh_head_group, mesh_worker_group, results='_mesh_prepared') }}"
