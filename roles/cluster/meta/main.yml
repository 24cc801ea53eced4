---
galaxy_info:
  author: The gpufleet.cloud maintainers
  description: Rent a cluster and put its nodes in the play's inventory
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
