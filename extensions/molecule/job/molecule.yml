---
# Runs inside the sandbox, on full nodes: use `make molecule`.
prerun: false
ansible:
  cfg:
    defaults:
      interpreter_python: auto_silent
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/gpufleet.yml
scenario:
  test_sequence: [create, converge, idempotence, verify, destroy]
