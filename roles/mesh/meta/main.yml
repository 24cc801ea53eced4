---
galaxy_info:
  author: The gpufleet.cloud maintainers
  description: Link the nodes of a cluster with WireGuard
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
