---
# The types are raw because a blank counts as left out, and so that no error of Ansible's quotes a secret.
argument_specs:
  main:
    short_description: Run one job on all nodes of a cluster, as a gang
    description:
      - Sends the job's files, runs its setup, then runs it on all nodes at once, with rank variables. Needs no sudo.
      - If one rank fails, all stop. The job goes on if the controller is lost.
      - Each host's outcome is registered as C(job_result).
    examples: |
      - name: Run a command on every node
        hosts: cluster_train
        gather_facts: false
        roles:
          - role: gpufleet.cloud.job
            job_command: echo "rank $NODE_RANK of $NNODES"
    options:
      job_action:
        description: V(run) a new job, or V(follow), V(cancel), V(fetch) or show the V(status) of one that was started.
        type: raw
        default: run
      job_command:
        description: Bash text. Give one of this, O(job_script) and O(job_task).
        type: raw
      job_script:
        description: A script on the controller. Bash runs it, unless it has a shebang line.
        type: raw
      job_task:
        description: A SkyPilot task file on the controller.
        type: raw
      job_setup:
        description: Bash text that must succeed on all nodes before the job runs on any.
        type: raw
      job_workdir:
        description: A directory on the controller to send, without what its C(.gitignore) files name, or a git address.
        type: raw
      job_remote_workdir:
        description: Where the job runs. By default C(~/sky_workdir) for a task, C(~/workdir) with O(job_workdir), else C(~).
        type: raw
      job_file_mounts:
        description: Maps paths on the nodes to more files or directories to send, or to buckets.
        type: raw
        default: {}
      job_env:
        description: Environment variables, as a mapping or a list. A name without a value takes the controller's.
        type: raw
        default: {}
      job_secrets:
        description: Like O(job_env), but masked in the job's output.
        type: raw
        default: {}
      job_nodes:
        description: Run on this many nodes, the lowest ranks. By default a task's C(num_nodes), else all.
        type: raw
      job_id:
        description: Names the job. One that exists under this id is followed, not started again.
        type: raw
      job_detach:
        description: Return as soon as all ranks have started.
        type: raw
        default: false
      job_queue:
        description: Wait on the nodes until the cluster's earlier jobs have ended.
        type: raw
        default: false
      job_time_limit:
        description: Stop the job after this long, setup included, such as V(90m), V(8h) or a number of seconds.
        type: raw
      job_stop_grace:
        description: Seconds between SIGTERM and SIGKILL when the job is stopped.
        type: raw
        default: 10
      job_fetch:
        description: Paths or patterns on the nodes to fetch with the logs when the job ends, or V(true) for the logs alone.
        type: raw
      job_fetch_to:
        description: The directory on the controller that gets a subfolder for each job fetched.
        type: raw
        default: job-results
      job_master_port:
        description: The value of C(MASTER_PORT). By default the first free port from 29500.
        type: raw
      job_address:
        description: The IP address at which the other nodes reach this host. By default its cluster address.
        type: raw
      job_output_lines:
        description: How many last lines of its rank's output each host's C(job_result) holds.
        type: raw
        default: 50
      job_reconnect_timeout:
        description: Seconds to keep trying when the head stops answering.
        type: raw
        default: 600
      job_keepalive:
        description: After so long without output, a line says that the job is still followed. V(false) prints none.
        type: raw
        default: 2m
      job_buckets:
        description: Buckets alone, one on each line as C(PATH ADDRESS [MODE]). They join O(job_file_mounts).
        type: raw
      job_workdir_ref:
        description: The branch, tag or commit, where the workdir is a git address.
        type: raw
      job_bucket_access:
        description: The credentials that the nodes get for buckets, by store or by bucket. A store's name alone, such
          as V(s3), takes its usual variables from the controller.
        type: raw
      job_upload_timeout:
        description: Seconds without progress after which the upload of a bucket's cached writes counts as failed.
        type: raw
        default: 600
      job_rclone_url:
        description: A zip file of rclone, for nodes whose distribution has none that fits. C({arch}) stands for the
          processor.
        type: raw
      job_image:
        description: A container image in which setup and the job run, or V(none) to leave a task's out.
        type: raw
      job_container_options:
        description: More options for C(docker run) or C(podman run).
        type: raw
      job_registry_user:
        description: The user for the image's registry.
        type: raw
      job_registry_password:
        description: That user's password or token.
        type: raw
      job_miniforge_url:
        description: Miniforge's installer, for scripts that use conda on nodes without it. C({arch}) stands for the
          processor.
        type: raw
      job_service_port:
        description: Makes the job a service on this port. The run returns once it is ready. V(false) runs a task's
          service as a plain job.
        type: raw
      job_service_path:
        description: The path that answers with 200 once the service is ready. By default C(/).
        type: raw
      job_service_timeout:
        description: How long the service may take to get ready after setup. By default 20 minutes.
        type: raw
      job_ssh:
        description: Let the head log in to the job's nodes while it runs, as mpirun and pdsh need.
        type: raw
        default: true
      job_torchrun_variables:
        description: Set C(RANK), C(WORLD_SIZE), C(MASTER_ADDR) and the like.
        type: raw
        default: true
      job_head_group:
        description: The group of heads.
        type: str
        default: head
      job_worker_group:
        description: The group of workers.
        type: str
        default: worker
