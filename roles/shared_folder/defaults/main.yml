---
shared_folder_path: ""
shared_folder_protocol: ""
shared_folder_timeout: 900
shared_folder_head_group: head
shared_folder_worker_group: worker
