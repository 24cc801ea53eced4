---
- name: Settle the run
  vars:
    _run_launch: "{{ cluster_result if _run_is_renting else {} }}"
    _run_hosts: "{{ groups[_run_group] | default([]) }}"
  block:
    - name: Sum the job up
      gpufleet.cloud.job_outcome:
        plan: "{{ _run_plan }}"
        launch: "{{ _run_launch }}"
        hosts: "{{ _run_hosts }}"
        failure: "{{ _run_failure }}"
      register: _run_outcome

    - name: Ask the cloud about a cluster that has gone silent
      gpufleet.cloud.cluster_info:
        clouds: ["{{ _run_launch.cluster.cloud }}"]
      vars:
        _cluster_fixed_options: [clouds]
      when: _run_outcome.is_in_doubt
      register: _run_listing
      failed_when: false

    # Where the cloud says that a node is down, the gang is dead too.
    - name: Give back what this run rented
      gpufleet.cloud.cluster:
        name: ""
        state: absent
        only_launch: "{{ _run_launch.launch_id }}"
      vars:
        _cluster_fixed_options: [state, only_launch, only_expired, workers_only, replace]
      when: >-
        _run_outcome.tears_down
        or (_run_listing.clusters is defined and 'up' not in _run_listing.clusters | map(attribute='state'))
      register: _run_teardown

  always:
    - name: Say what became of the cluster
      gpufleet.cloud.job_farewell:
        name: "{{ cluster_name | default('') | trim }}"
        outcome: "{{ _run_outcome }}"
        launch: "{{ _run_launch }}"
        teardown: "{{ _run_teardown }}"

    - name: Publish gpufleet_result
      ansible.builtin.set_stats:
        aggregate: false
        data:
          gpufleet_result:
            job: "{{ _run_outcome.job }}"
            cluster: "{{ _run_teardown.cluster | default(_run_launch.cluster) | default(_run_found) }}"
            launch_id: "{{ _run_launch.launch_id | default(none) }}"
            created: "{{ _run_launch.created | default([]) }}"
            removed: "{{ _run_teardown.removed | default([]) }}"
      vars:
        _run_found: "{{ _cluster_listing.clusters[0] | default(none) if _run_group else none }}"

- name: Fail with the job
  ansible.builtin.fail:
    msg: "{{ _run_outcome.error }}"
  when: _run_outcome.error is truthy
