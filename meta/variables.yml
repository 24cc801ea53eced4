---
# The variables that are the playbooks' own, in the form of a role's argument specs. `make docs` lists them.
argument_specs:
  up:
    short_description: Rent, resume or resize a cluster, and prepare its nodes. C(run) takes them when it launches
    options:
      cluster_engine:
        description: V(ray), V(slurm) or V(none). By default the engine that the cluster has, else Ray; for C(run),
          none.
      cluster_mesh:
        description: Whether the nodes talk through WireGuard. With V(auto), where they have no private network.
        default: auto
      cluster_shared_folder:
        description: A path that all nodes share from the head. V(true) means C(/shared), and V(false) ends the
          sharing.
      cluster_drain:
        description: Wait for Slurm's jobs before a lower C(cluster_count) removes their nodes.
        default: true
      cluster_ssh_config:
        description: V(true) includes the nodes in C(~/.ssh/config), a path writes them to that file too, and V(false)
          writes no SSH config at all.
      gpufleet_own_variables:
        description: Variables of yours that look like misspellings of ours. Every playbook takes it.
  run:
    short_description: Run a job. It takes the C(job) role's variables too
    options:
      job_launch:
        description: Rent or repair the cluster first, as C(up) does. By default with a C(job_task), or with
          C(job_down_after) and hardware.
      job_down_after:
        description: Delete the nodes that this run rented, once the job has ended.
        default: false
      job_recovery:
        description: Restart the job when it loses a node, as to a spot preemption.
        default: false
      job_records:
        description: The directory or bucket that holds the records of jobs with recovery. C(down) and C(stop) take it
          too.
        default: ~/.local/state/gpufleet/jobs
      job_max_attempts:
        description: The most attempts of a job with recovery. By default 20, plus the restarts on errors.
      job_max_restarts_on_errors:
        description: Restarts after the job's own failure.
        default: 0
      job_recover_on_exit_codes:
        description: Exit codes that always restart the job.
      job_max_total_time:
        description: The longest time for all attempts, waits included.
      job_max_total_cost:
        description: The most US dollars for all attempts, at list prices.
      job_silence_timeout:
        description: How long a running node may be unreachable before it is replaced.
        default: 5m
  offers:
    short_description: List what can be rented
    options:
      offers_limit:
        description: How many offers to print. V(0) prints all.
        default: 20
  status:
    short_description: Show the clusters and what they cost
    options:
      cluster_include_skypilot:
        description: Also show the clusters that SkyPilot made.
        default: false
      status_owner:
        description: Show this owner's clusters alone.
      status_labels:
        description: Show only the clusters with these labels, as a mapping or as V(team=vision).
      status_live:
        description: Also ask the nodes for their running jobs, GPU use and idle time.
        default: false
      status_timeout:
        description: Seconds that a node has to answer.
        default: 10
      status_file:
        description: Also write the table to this C(.json) or C(.csv) file.
  health:
    short_description: Find the bad node
    options:
      health_python:
        description: The Python that has torch. By default the login shell's, then Ray's, then that in C(/opt/conda).
      health_all_reduce:
        description: Run an all-reduce across the nodes.
        default: true
      health_all_reduce_timeout:
        description: Seconds for it.
        default: 120
      health_min_free_disk:
        description: The least free space in GiB, or a tenth of the file system if that is less.
        default: 5
      health_clock_tolerance:
        description: Seconds by which a node's clock may differ.
        default: 5
      health_head_group:
        description: The group of heads, for hosts of your own.
        default: head
      health_worker_group:
        description: The group of workers, for hosts of your own.
        default: worker
  reap:
    short_description: Delete or stop expired and idle clusters
    options:
      reap_idle:
        description: Log in to the nodes, to find idle clusters.
        default: true
      reap_webhook:
        description: An address to post to before a cluster expires, and after one is deleted or stopped.
      reap_warn_before:
        description: How long before an expiry to post. V(false) posts no warning.
        default: 1h
      reap_every:
        description: The time between runs, for a reaper that keeps no files.
  schedule:
    short_description: Have systemd or cron run C(reap)
    options:
      schedule_action:
        description: V(install), V(show) or V(remove).
        default: install
      schedule_every:
        description: Minutes that divide an hour, or hours that divide a day.
        default: 10m
      schedule_with:
        description: V(systemd) or V(cron). By default the first that works.
      schedule_environment_file:
        description: A file of mode 600 with C(NAME=value) lines for secrets.
      schedule_name:
        description: Give another for a second account.
        default: reap
  awx:
    short_description: Set up AWX
    options:
      awx_clouds:
        description: The clouds to set up. Required.
      awx_project_url:
        description: Where AWX clones this repository. Required.
      awx_project_branch:
        description: A branch, tag or commit. By default the default branch.
      awx_project_credential:
        description: The name of a Source Control credential.
      awx_image:
        description: The execution environment's image. V(default) says that your site's own has all that is needed.
      awx_image_credential:
        description: The name of a Container Registry credential.
      awx_image_pull:
        description: V(always), V(missing) or V(never). By default AWX's choice.
      awx_instance_group:
        description: Where the jobs and syncs run. By default AWX's choice.
      awx_organization:
        description: An organization that exists.
        default: Default
      awx_prefix:
        description: Starts every name. Give each organization its own.
        default: gpufleet
      awx_credentials:
        description: Maps a cloud, or V(ssh), to the name of a credential that AWX already has. By default new, empty
          ones are made.
      awx_job_credentials:
        description: Names of credentials for buckets or a registry. The templates C(run), C(rent and run), C(stop)
          and C(down) get them.
      awx_requester_teams:
        description: Teams that may ask for clusters, and use their own.
      awx_approver_teams:
        description: Teams that may approve a request.
      awx_admin_teams:
        description: Teams that may do everything, on every cluster.
      awx_notifications:
        description: Where AWX reports a waiting approval and failures, by C(webhook), C(slack), C(mail) or
          C(existing).
      awx_reap_webhook:
        description: Add a credential for the reaper's webhook.
        default: false
      awx_extra_vars:
        description: Variables for every template, such as C(cluster_ssh_cidrs) or a budget. One that a survey asks
          for becomes its default answer. The inventory follows a cloud's own options, C(cluster_address),
          C(cluster_ssh_jump_host) and C(cluster_ssh_user).
      awx_objects:
        description: Your own copy of the data file.
        default: extensions/awx/objects.yml
      awx_state:
        description: V(absent) removes what the playbook made.
        default: present
      awx_force:
        description: Remove it even if clusters would lose their reaper.
        default: false
