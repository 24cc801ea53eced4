---
_shared_folder_members:
  groups: ["{{ shared_folder_head_group }}", "{{ shared_folder_worker_group }}"]
  results: _shared_folder_node
