---
argument_specs:
  main:
    short_description: Run one command on all nodes of a cluster
    description:
      - Starts the command on every node before it waits for any, with C(RANK), C(WORLD_SIZE) and C(MASTER_ADDR)
        set. Needs no sudo.
      - Each host's outcome is registered as C(job_result).
    options:
      job_command:
        description: A bash command or script.
        type: raw
      job_master_port:
        description: The value of C(MASTER_PORT).
        type: int
        default: 29500
      job_output_lines:
        description: How many last lines of each rank's output to show.
        type: int
        default: 50
      job_head_group:
        description: The group of heads.
        type: str
        default: head
      job_worker_group:
        description: The group of workers.
        type: str
        default: worker
