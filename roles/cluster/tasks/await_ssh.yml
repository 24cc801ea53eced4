---
# For a play on the nodes themselves, where they are awaited side by side.
- name: Wait for SSH
  gpufleet.cloud.internal.await_ssh:
    name: "{{ inventory_hostname }}"
    timeout: "{{ cluster_ssh_timeout }}"
  register: _cluster_login
