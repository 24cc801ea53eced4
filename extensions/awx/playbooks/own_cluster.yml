---
# For a requester's templates. gpufleet_awx_playbook names the playbook that follows the check.
- name: Check whose cluster it is
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Look for the cluster
      gpufleet.cloud.internal.with_variables:
        module: cluster_info
        without: [owner, labels, include_ports, include_skypilot]
      register: _own_listing

    - name: Refuse another user's
      gpufleet.cloud.internal.awx_guard:
        clusters: "{{ _own_listing.clusters }}"
        may_be_new: "{{ gpufleet_awx_may_rent | default(false) }}"

- name: Act on it
  ansible.builtin.import_playbook: "../../../playbooks/{{ gpufleet_awx_playbook | default('status') }}.yml"
