---
# What tasks/prepare.yml needs.
ansible_pipelining: true
ansible_python_interpreter: auto_silent
_up_spec: "{{ hostvars['localhost']._up_settings }}"
_up_group: "{{ hostvars['localhost']._cluster_selection.group }}"
_up_cluster: "{{ hostvars['localhost'].cluster_result.cluster }}"
node_head_group: "{{ _up_group }}_head"
node_worker_group: "{{ _up_group }}_worker"
mesh_head_group: "{{ node_head_group }}"
mesh_worker_group: "{{ node_worker_group }}"
ray_head_group: "{{ node_head_group }}"
ray_worker_group: "{{ node_worker_group }}"
slurm_head_group: "{{ node_head_group }}"
slurm_worker_group: "{{ node_worker_group }}"
shared_folder_head_group: "{{ node_head_group }}"
shared_folder_worker_group: "{{ node_worker_group }}"
