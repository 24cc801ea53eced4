---
# Runs on localhost, for the up playbook.
- name: Drain the nodes that are about to go
  delegate_to: "{{ _slurm_head }}"
  connection: ssh
  vars:
    ansible_pipelining: true
    ansible_python_interpreter: auto_silent
  block:
    - name: Log in to the head, to drain Slurm's nodes unless cluster_drain is false
      gpufleet.cloud.internal.await_ssh:
        name: "{{ _slurm_head }}"
        timeout: "{{ cluster_ssh_timeout }}"
      register: _slurm_login

    - name: Let Slurm's jobs on those nodes end
      gpufleet.cloud.internal.slurm_drain:
        name: "{{ _slurm_head }}"
        staying: "{{ _slurm_staying }}"
        timeout: "{{ slurm_drain_timeout }}"
      become: true
      when: _slurm_login.has_root
