---
- name: Install, show or remove the reaper's schedule on this machine
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Read the settings
      gpufleet.cloud.internal.schedule:
        step: settings
      register: _schedule_settings

    - name: Find the clouds and accounts that this shell uses
      gpufleet.cloud.internal.with_variables:
        module: account_info
      register: _schedule_found
      when: _schedule_settings.installs

    - name: Deal with the schedule
      gpufleet.cloud.internal.schedule:
        step: apply
        found: "{{ _schedule_found }}"
      register: _schedule_done

    - name: Publish the schedule
      ansible.builtin.set_stats:
        data:
          gpufleet_result:
            schedule: "{{ _schedule_done.schedule }}"
        aggregate: false
