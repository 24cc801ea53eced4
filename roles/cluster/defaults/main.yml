---
cluster_name: ""
cluster_state: present
cluster_await_ssh: true
cluster_ssh_timeout: 600
