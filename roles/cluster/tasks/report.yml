---
- name: Show the outcome
  gpufleet.cloud.internal.report:
    kind: outcome
    result: "{{ cluster_result }}"
    planned: "{{ ansible_check_mode }}"

- name: Publish the outcome
  ansible.builtin.set_stats:
    data:
      gpufleet_result:
        cluster: "{{ cluster_result.cluster }}"
        removed: "{{ cluster_result.removed }}"
        volumes_left: "{{ cluster_result.volumes_left }}"
    aggregate: false
