---
_shared_folder_members: >-
  {{ query('gpufleet.cloud.members', shared_folder_head_group, shared_folder_worker_group, results='_shared_folder_node') }}
