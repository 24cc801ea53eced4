---
- name: Refuse what needs root on a node without it
  ansible.builtin.fail:
    msg: >-
      {{ inventory_hostname }} has no passwordless sudo or no systemd, which Ray, Slurm, the mesh, address ranges,
      volumes, a shared folder and an idle timeout need. With cluster_engine=none and none of the rest,
      the nodes are left as they are and can still run jobs.
  when: _up_spec.needs_root or hostvars['localhost']._node_check.needs_root or gpufleet_volumes is truthy

- name: Say that a node without root stays as it is
  gpufleet.cloud.internal.report:
    lines: ["{{ inventory_hostname }} has no passwordless sudo or no systemd, so it gets no firewall, no mesh and no checks."]
