---
- name: Show the outcome
  gpufleet.cloud.report:
    kind: outcome
    result: "{{ cluster_result }}"
    planned: "{{ ansible_check_mode }}"

- name: Publish the outcome
  ansible.builtin.set_stats:
    data:
      gpufleet_result:
        cluster: "{{ cluster_result.cluster }}"
        removed: "{{ cluster_result.removed }}"
    aggregate: false
