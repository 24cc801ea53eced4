---
- name: Put the cluster's nodes in the inventory
  ansible.builtin.import_role:
    name: gpufleet.cloud.cluster
    tasks_from: find
  vars:
    _cluster_own_groups: true
    # The logs are wanted most when a node has died.
    _cluster_allow_degraded: "{{ _run_plan.action != 'run' }}"
    cluster_await_ssh: false

- name: Refuse a cluster without its head
  ansible.builtin.fail:
    msg: >-
      The head of {{ cluster_name }} keeps its jobs, and is not ready
      ({{ _cluster_selection.problems | join('; ') }}). Run up first.
  when:
    - _run_plan.action != 'run'
    - "'head' not in _cluster_selection.hosts | map(attribute='variables.gpufleet_role')"
