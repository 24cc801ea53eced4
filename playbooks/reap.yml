---
- name: Remove what has expired or was left behind
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Remove expired clusters and leftovers
      gpufleet.cloud.internal.with_variables:
        module: internal.reap_clouds
        whole_failure: true
      register: _reap_found

    - name: Choose the nodes to ask about idleness
      gpufleet.cloud.internal.reap_step:
        step: hosts
        clusters: "{{ _reap_found.clusters }}"
      register: _reap_nodes

    - name: Add them
      gpufleet.cloud.internal.add_node:
        host: "{{ item }}"
      loop: "{{ _reap_nodes.hosts }}"
      loop_control:
        label: "{{ item.name }}"
      changed_when: false

- name: Ask the nodes whether they are idle
  hosts: "{{ '_gpufleet_reap' if hostvars['localhost']._reap_nodes.hosts | default([]) else '!all' }}"
  gather_facts: false
  become: false
  vars:
    ansible_pipelining: true
    ansible_python_interpreter: auto_silent
  tasks:
    # A node that gives no answer keeps its cluster, and the report says so.
    - name: Read the idle probe
      gpufleet.cloud.internal.node_idle:
      register: _reap_answer
      ignore_unreachable: true
      failed_when: false
      timeout: 120

- name: Deal with idle clusters
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Judge each cluster
      gpufleet.cloud.internal.reap_step:
        step: verdicts
        clusters: "{{ _reap_nodes.clusters }}"
        results: "{{ lookup('gpufleet.cloud.results', groups._gpufleet_reap | default([]), {'answer': '_reap_answer'}) }}"
      register: _reap_verdicts

    # Each is asked again just before its turn. One failure must not spare the others. The last task fails the run.
    - name: Stop or remove the idle ones
      gpufleet.cloud.internal.with_variables:
        module: internal.auto_teardown
        whole_failure: true
        options:
          name: "{{ item.name }}"
          clouds: ["{{ item.cloud }}"]
          state: "{{ item.state }}"
          reason: "{{ item.reason }}"
        without: [only_launch, expect_account]
      loop: "{{ _reap_verdicts.orders }}"
      loop_control:
        label: "{{ item.name }} on {{ item.cloud }}"
      register: _reap_done
      ignore_errors: true

    - name: Sum up
      gpufleet.cloud.internal.reap_step:
        step: outcome
        found: "{{ _reap_found }}"
        verdicts: "{{ _reap_verdicts }}"
        done: "{{ _reap_done.results | default([]) }}"
      register: _reap_summary

    - name: Show the outcome
      gpufleet.cloud.internal.report:
        kind: reaped
        outcome: "{{ _reap_summary.outcome }}"
        planned: "{{ ansible_check_mode }}"

    - name: Publish the outcome
      ansible.builtin.set_stats:
        data:
          gpufleet_result: "{{ _reap_summary.outcome }}"
        aggregate: false

    - name: Tell the webhook
      gpufleet.cloud.internal.reap_step:
        step: notify
        found: "{{ _reap_found }}"
        outcome: "{{ _reap_summary.outcome }}"

    - name: Fail if anything may still bill
      ansible.builtin.fail:
        msg: "{{ _reap_summary.outcome.errors | join(' ') }}"
      when: _reap_summary.outcome.errors is truthy
