---
- name: Look at the node
  gpufleet.cloud.internal.ray_probe:
    name: "{{ inventory_hostname }}"
    private_ip: "{{ gpufleet_private_ip | default('', true) }}"
    accelerator: "{{ gpufleet_accelerator | default('', true) }}"
    user: "{{ ray_user }}"
  become: true
  register: _ray_probed

- name: Install Ray
  gpufleet.cloud.internal.ray_install:
    name: "{{ inventory_hostname }}"
    members:
      groups: ["{{ ray_head_group }}", "{{ ray_worker_group }}"]
      results: _ray_probed
    version: "{{ ray_version }}"
    python_version: "{{ ray_python_version }}"
    uv_version: "{{ ray_uv_version }}"
    packages: "{{ ray_packages }}"
    wheelhouse: "{{ ray_wheelhouse }}"
    wheelhouse_on_node: "{{ ray_wheelhouse_on_nodes }}"
    user: "{{ ray_user }}"
    timeout: "{{ ray_timeout }}"
  become: true
  register: _ray_installed

- name: Read or make the token
  gpufleet.cloud.internal.ray_token:
    name: "{{ inventory_hostname }}"
    user: "{{ ray_user }}"
  become: true
  no_log: true
  register: _ray_token
  when: _ray_is_head | bool

# The workers start while the head is still coming up.
- name: Start Ray on the head
  gpufleet.cloud.internal.ray_service: &service
    name: "{{ inventory_hostname }}"
    members: "{{ _ray_members }}"
    token: "{{ hostvars[_ray_head_name]._ray_token.token }}"
    port: "{{ ray_port }}"
    dashboard_port: "{{ ray_dashboard_port }}"
    object_store_memory: "{{ ray_object_store_memory }}"
    open_files: "{{ ray_open_files }}"
    user: "{{ ray_user }}"
    timeout: "{{ ray_timeout }}"
  become: true
  register: _ray_head_service
  when: _ray_is_head | bool

- name: Run Ray on all nodes
  gpufleet.cloud.internal.ray_service:
    <<: *service
    rejoin: "{{ _ray_has_new_head | bool and not _ray_is_head | bool }}"
    wait: true
  become: true
  when: _ray_has_new_head | bool or not _ray_is_head | bool

- name: Wait until Ray reports every node alive
  gpufleet.cloud.internal.ray_await:
    name: "{{ inventory_hostname }}"
    members: "{{ _ray_members }}"
    dashboard_port: "{{ ray_dashboard_port }}"
    user: "{{ ray_user }}"
    timeout: "{{ ray_timeout }}"
  become: true
  when: _ray_is_head | bool and not ansible_check_mode
