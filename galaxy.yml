---
namespace: gpufleet
name: cloud
version: 0.1.0
readme: README.md
authors:
  - The gpufleet.cloud maintainers
description: Rent head/worker GPU clusters, list them as inventory and run Ray on them, with no server or state file.
license:
  - GPL-3.0-or-later
tags: [cloud, gpu, ray, infrastructure]
dependencies: {}
# Galaxy requires this field. The project has no public address yet, so it holds a reserved name.
repository: https://gpufleet.example/gpufleet.cloud
build_ignore:
  - .ansible
  - .ansible-lint
  - .cache
  - .ci
  - .gitignore
  - .hypothesis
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
  - gpufleet.yml
  - pyproject.toml
  - requirements-dev.txt
  - scripts
  - tests
