---
- name: See what there is of the cluster
  ansible.builtin.import_role:
    name: gpufleet.cloud.cluster
    tasks_from: list
  vars:
    _cluster_switches: "{{ _run.plan.switches }}"

- name: Work out what the job needs
  gpufleet.cloud.internal.job_plan:
    clusters: "{{ _cluster_listing.clusters }}"
  register: _run_needs

# An earlier launch's result must never be taken for this one's, and torn down.
- name: Forget earlier launches
  ansible.builtin.set_fact:
    cluster_result: {} # noqa: var-naming[no-role-prefix]

- name: Launch
  block:
    - name: Rent it as up does
      ansible.builtin.import_tasks: ../rent.yml
      vars:
        _cluster_fallbacks: "{{ _run_needs.cluster_fallbacks }}"
        _node_fallbacks: "{{ _run_needs.node_fallbacks }}"
        _up_default_engine: none

  always:
    - name: Record the launch
      gpufleet.cloud.internal.run_record:
        record: "{{ _run }}"
        launch: "{{ cluster_result }}"
      register: _run

- name: Record the nodes
  gpufleet.cloud.internal.run_record:
    record: "{{ _run }}"
    group: "{{ _cluster_selection.group | default('', true) }}"
  register: _run
