---
namespace: gpufleet
name: cloud
version: 0.1.0
readme: README.md
authors:
  - The gpufleet.cloud maintainers
description: Rent GPU clusters on seven clouds, list them as inventory, and run Ray, Slurm or torchrun on them.
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, gpu, aws, gcp, oci, ray, slurm, awx]
dependencies: {}
# Galaxy requires this field. The project has no public address yet, so it holds a reserved name.
repository: https://gpufleet.example/gpufleet.cloud
build_ignore:
  - "*.tar.gz"
  - .ansible
  - .ansible-lint
  - .cache
  - .ci
  - .gitignore
  - .hypothesis
  - .importlinter
  - .mypy_cache
  - .pytest_cache
  - .ruff_cache
  - .venv
  - .yamllint
  - Makefile
  - ansible.cfg
  - benchmarks
  - collections
  - constraints.txt
  - context
  - gpufleet.yml
  - pyproject.toml
  - requirements-dev.txt
  - scripts
  # All of tests but config.yml and sanity, which ansible-test reads.
  - tests/[!cs]*
  - tests/*.py
  - tests/support
