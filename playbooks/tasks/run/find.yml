---
- name: Put the cluster's nodes in the inventory
  ansible.builtin.import_role:
    name: gpufleet.cloud.cluster
    tasks_from: find
  vars:
    _cluster_own_groups: true
    # The logs are wanted most when a node has died.
    _cluster_allow_degraded: "{{ _run.plan.action != 'run' }}"
    cluster_await_ssh: false

- name: Refuse a cluster without its head
  ansible.builtin.fail:
    msg: >-
      The head of {{ cluster_name }} keeps its jobs, and is not ready
      ({{ _cluster_selection.problems | join('; ') }}). Run up first.
  when:
    - _run.plan.action != 'run'
    - "'head' not in _cluster_selection.hosts | map(attribute='variables.gpufleet_role')"

- name: Record the nodes
  gpufleet.cloud.internal.run_record:
    record: "{{ _run }}"
    cluster: "{{ _cluster_listing.clusters[0] if _cluster_selection.group else none }}"
    group: "{{ _cluster_selection.group | default('', true) }}"
  register: _run
