---
- name: Delete the clusters
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove each
      gpufleet.cloud.cluster:
        name: on-{{ item }}
        clouds: ["{{ item }}"]
        state: absent
      loop: [gcp, oci, cudo, fluidstack]
