---
job_command: ""
job_master_port: 29500
job_output_lines: 50
job_head_group: head
job_worker_group: worker
