---
galaxy_info:
  author: The gpufleet.cloud maintainers
  description: Give all nodes of a cluster one folder from the head
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
