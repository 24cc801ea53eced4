---
- name: Check each cloud's credentials
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Log in to the clouds
      gpufleet.cloud.internal.with_variables:
        module: account_info
      register: _check_found

    - name: Show the accounts
      gpufleet.cloud.internal.report:
        kind: accounts
        result: "{{ _check_found }}"

    - name: Publish the accounts
      ansible.builtin.set_stats:
        data:
          gpufleet_result:
            accounts: "{{ _check_found.accounts }}"
        aggregate: false

    - name: Fail unless the clouds in use are ready
      ansible.builtin.fail:
        msg: "Not ready: {{ _check_found.broken | join(', ') or 'no cloud has credentials' }}."
      when: _check_found.broken is truthy or _check_found.ready is falsy
