---
# Runs inside the sandbox, on full nodes, with --clouds gcp,oci,cudo,atlas: use `make molecule`.
prerun: false
ansible:
  cfg:
    defaults:
      interpreter_python: auto_silent
      forks: 8
    ssh_connection:
      pipelining: true
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/public.gpufleet.yml
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/private.gpufleet.yml
scenario:
  test_sequence: [create, converge, side_effect, verify, destroy]
