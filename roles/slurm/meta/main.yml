---
galaxy_info:
  author: The gpufleet.cloud maintainers
  description: Run Slurm on a cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
