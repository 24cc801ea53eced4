---
# An image for AWX, with the collection as it is in this folder: ansible-builder build --tag <your registry>/gpufleet
version: 3

images:
  base_image:
    name: almalinux:9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core~=2.19.0
  ansible_runner:
    package_pip: ansible-runner
  # The collection brings requirements.txt and bindep.txt along.
  galaxy:
    collections:
      - name: collection/
        type: dir

# One by one: the whole folder holds a link to itself, and perhaps a virtual environment.
additional_build_files:
  - {src: galaxy.yml, dest: collection}
  - {src: LICENSE, dest: collection}
  - {src: README.md, dest: collection}
  - {src: bindep.txt, dest: collection}
  - {src: requirements.txt, dest: collection}
  - {src: extensions/awx, dest: collection/extensions/awx}
  - {src: meta, dest: collection/meta}
  - {src: playbooks, dest: collection/playbooks}
  - {src: plugins, dest: collection/plugins}
  - {src: roles, dest: collection/roles}
