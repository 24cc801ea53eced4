---
- name: Show what can be rented
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: Read the offers
      gpufleet.cloud.offer_info:
      vars:
        _cluster_fixed_options: []
      register: _offers_found

    - name: Show the offers
      gpufleet.cloud.report:
        kind: offers
        result: "{{ _offers_found }}"
