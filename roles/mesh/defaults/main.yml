---
mesh_state: present
mesh_port: ""
mesh_network: ""
mesh_mtu: ""
mesh_endpoint: ""
mesh_timeout: 900
mesh_reach_timeout: 60
mesh_head_group: head
mesh_worker_group: worker
