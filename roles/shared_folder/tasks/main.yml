---
- name: See how each node can share a folder
  gpufleet.cloud.internal.shared_folder:
    name: "{{ inventory_hostname }}"
    path: "{{ shared_folder_path }}"
    private_ip: "{{ gpufleet_private_ip | default('', true) }}"
  become: true
  register: _shared_folder_node

- name: Serve the folder
  gpufleet.cloud.internal.shared_folder:
    name: "{{ inventory_hostname }}"
    members: "{{ _shared_folder_members }}"
    path: "{{ shared_folder_path }}"
    protocol: "{{ shared_folder_protocol }}"
    timeout: "{{ shared_folder_timeout }}"
  become: true
  when: inventory_hostname in groups[shared_folder_head_group]

- name: Mount the folder
  gpufleet.cloud.internal.shared_folder:
    name: "{{ inventory_hostname }}"
    members: "{{ _shared_folder_members }}"
    path: "{{ shared_folder_path }}"
    protocol: "{{ shared_folder_protocol }}"
    timeout: "{{ shared_folder_timeout }}"
  become: true
  when: inventory_hostname not in groups[shared_folder_head_group]
