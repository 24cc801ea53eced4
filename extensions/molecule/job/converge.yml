---
# Without the node role, so each host's own name still resolves to loopback.
- name: Run the torchrun example
  hosts: cluster_gang
  gather_facts: false
  vars:
    example: "{{ playbook_dir }}/../../../examples/torchrun"
  roles:
    - role: gpufleet.cloud.job
      job_id: all-reduce
      job_task: "{{ example }}/task.yaml"
      job_workdir: "{{ example }}"
      job_env:
        PATH: /srv/torch/bin:/usr/bin:/bin
  post_tasks:
    - name: Check the sum
      ansible.builtin.assert:
        that: "'rank %d of 2: the sum is 3' % gpufleet_rank in job_result.stdout_lines"
