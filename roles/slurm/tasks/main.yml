---
- name: Install Slurm and measure the node
  gpufleet.cloud.internal.slurm_install:
    name: "{{ inventory_hostname }}"
    is_head: "{{ _slurm_is_head }}"
    private_ip: "{{ gpufleet_private_ip | default('', true) }}"
    accelerator: "{{ gpufleet_accelerator | default('', true) }}"
    user: "{{ slurm_user }}"
    timeout: "{{ slurm_timeout }}"
  become: true
  register: _slurm_installed

- name: Read or make the keys
  gpufleet.cloud.internal.slurm_keys:
    name: "{{ inventory_hostname }}"
    user: "{{ slurm_user }}"
  become: true
  no_log: true
  register: _slurm_keys
  when: _slurm_is_head | bool

- name: Run Slurm on the head
  gpufleet.cloud.internal.slurm_service: &service
    name: "{{ inventory_hostname }}"
    members: "{{ _slurm_members }}"
    cluster: "{{ gpufleet_cluster | default('') }}"
    munge_key: "{{ hostvars[_slurm_head_name]._slurm_keys.munge_key }}"
    public_key: "{{ hostvars[_slurm_head_name]._slurm_keys.public_key }}"
    settings: "{{ slurm_settings }}"
    user: "{{ slurm_user }}"
    timeout: "{{ slurm_timeout }}"
    drain_timeout: "{{ slurm_drain_timeout }}"
  become: true
  when: _slurm_is_head | bool

- name: Run Slurm on the workers
  gpufleet.cloud.internal.slurm_service: *service
  become: true
  when: not _slurm_is_head | bool

- name: Wait until every node takes jobs
  gpufleet.cloud.internal.slurm_await:
    name: "{{ inventory_hostname }}"
    timeout: "{{ slurm_timeout }}"
  become: true
  when: _slurm_is_head | bool and not ansible_check_mode
