---
_mesh_members:
  groups: ["{{ mesh_head_group }}", "{{ mesh_worker_group }}"]
  results: _mesh_prepared
