---
# What the awx playbook makes. Each entry holds options of the awx.awx module of its kind, and may be given more.
# Names get the prefix in front, but for those of credential types, which all of AWX shares. An entry that says <cloud>
# is made once for each cloud picked. Ansible does not template this file: the braces below are for AWX.
#
# These keys are ours:
#   survey           Keys of the questions below.
#   notify           The events, error or approvals, that go to awx_notifications.
#   requesters       The role of awx_requester_teams.
#   own              Adds the template "<name> own", for its user's clusters alone, and gives requesters this role.
#   own_vars         More variables for that one.
#   job_credentials  Whether it gets awx_job_credentials.
#   without          Variables of awx_extra_vars that the template does not get.

# No field is required: AWX starts no job that has a credential without one, and the reaper has them all.
credential_types:
  ssh:
    name: Machine
    built_in: true

  gcp:
    name: gpufleet GCP
    description: A service account's key for Google Cloud.
    kind: cloud
    inputs:
      fields:
        - {id: username, type: string, label: Service account's e-mail address, help_text: client_email in the key file.}
        - {id: project, type: string, label: Project id}
        - {id: ssh_key_data, type: string, label: Private key, help_text: private_key in the key file., secret: true, multiline: true}
    injectors:
      file:
        template: >-
          {"type": "service_account", "token_uri": "https://oauth2.googleapis.com/token",
          "client_email": {{ (username or '') | tojson }}, "project_id": {{ (project or '') | tojson }},
          "private_key": {{ (ssh_key_data or '') | replace('\\n', '\n') | tojson }} }
      env:
        GCP_SERVICE_ACCOUNT_FILE: "{{ tower.filename if ssh_key_data else '' }}"

  oci:
    name: gpufleet OCI
    description: An API signing key for Oracle Cloud Infrastructure.
    kind: cloud
    inputs:
      fields:
        - {id: tenancy, type: string, label: Tenancy OCID}
        - {id: user, type: string, label: User OCID}
        - {id: fingerprint, type: string, label: Key fingerprint}
        - {id: key, type: string, label: Private key, help_text: In PEM form., secret: true, multiline: true}
        - {id: pass_phrase, type: string, label: Pass phrase of the key, secret: true}
        - {id: region, type: string, label: Region, help_text: Any region that the tenancy subscribes to.}
        - {id: regions, type: string, label: Regions to use, help_text: Separated by commas. By default all.}
        - {id: compartment, type: string, label: Compartment, help_text: Its OCID or name. By default the root.}
    injectors:
      file:
        template: "{{ key }}"
      env:
        GPUFLEET_OCI_TENANCY: "{{ tenancy }}"
        GPUFLEET_OCI_USER: "{{ user }}"
        GPUFLEET_OCI_FINGERPRINT: "{{ fingerprint }}"
        GPUFLEET_OCI_KEY_FILE: "{{ tower.filename }}"
        GPUFLEET_OCI_PASS_PHRASE: "{{ pass_phrase }}"
        GPUFLEET_OCI_REGION: "{{ region }}"
        GPUFLEET_OCI_REGIONS: "{{ regions }}"
        GPUFLEET_OCI_COMPARTMENT: "{{ compartment }}"
  cudo:
    name: gpufleet Cudo
    description: An API key for Cudo Compute.
    kind: cloud
    inputs:
      fields:
        - {id: api_key, type: string, label: API key, secret: true}
        - {id: project, type: string, label: Project id}
    injectors:
      env:
        GPUFLEET_CUDO_API_KEY: "{{ api_key }}"
        GPUFLEET_CUDO_PROJECT: "{{ project }}"
  fluidstack:
    name: gpufleet FluidStack
    description: An OAuth client for FluidStack Atlas, or a key for the legacy Platform API.
    kind: cloud
    inputs:
      fields:
        - {id: client_id, type: string, label: Atlas client id}
        - {id: client_secret, type: string, label: Atlas client secret, secret: true}
        - {id: project, type: string, label: Atlas project, help_text: Needed if the client reaches several.}
        - {id: regions, type: string, label: Atlas regions, help_text: Separated by commas. By default all.}
        - {id: api_key, type: string, label: Platform API key, help_text: In place of the fields above., secret: true}
    injectors:
      env:
        GPUFLEET_FLUIDSTACK_CLIENT_ID: "{{ client_id }}"
        GPUFLEET_FLUIDSTACK_CLIENT_SECRET: "{{ client_secret }}"
        GPUFLEET_FLUIDSTACK_PROJECT: "{{ project }}"
        GPUFLEET_FLUIDSTACK_REGIONS: "{{ regions }}"
        GPUFLEET_FLUIDSTACK_API_KEY: "{{ api_key }}"
  hyperbolic:
    name: gpufleet Hyperbolic
    description: An API key for Hyperbolic.
    kind: cloud
    inputs:
      fields:
        - {id: api_key, type: string, label: API key, secret: true}
    injectors:
      env:
        GPUFLEET_HYPERBOLIC_API_KEY: "{{ api_key }}"
  aws:
    name: gpufleet AWS
    description: An access key for Amazon Web Services.
    kind: cloud
    inputs:
      fields:
        - {id: username, type: string, label: Access key id, secret: true}
        - {id: password, type: string, label: Secret access key, secret: true}
    injectors:
      env:
        GPUFLEET_AWS_ACCESS_KEY_ID: "{{ username }}"
        GPUFLEET_AWS_SECRET_ACCESS_KEY: "{{ password }}"
  lambda:
    name: gpufleet Lambda
    description: An API key for Lambda.
    kind: cloud
    inputs:
      fields:
        - {id: api_key, type: string, label: API key, secret: true}
    injectors:
      env:
        GPUFLEET_LAMBDA_API_KEY: "{{ api_key }}"

# With awx_reap_webhook.
reap_webhook:
  template: reap
  credential_type:
    name: gpufleet webhook
    description: Where the reaper announces expiries and deletions.
    kind: cloud
    inputs:
      fields:
        - {id: url, type: string, label: Address, secret: true}
    injectors:
      env:
        GPUFLEET_REAP_WEBHOOK: "{{ url }}"

execution_environment:
  name: environment
  description: Built from execution-environment.yml.

project:
  name: project
  description: The gpufleet.cloud collection.
  scm_type: git
  notify: [error]

inventories:
  # A source that fails to sync would keep down and reap from starting, so the templates get an inventory with none.
  templates:
    name: controller
    description: Stays empty. The gpufleet templates find their nodes in the clouds.
    kind: ""
  nodes:
    name: nodes
    description: Every running node, for your own templates.
    kind: ""

inventory_source:
  name: nodes on <cloud>
  source: scm
  source_path: extensions/awx/gpufleet.yml
  source_vars:
    GPUFLEET_AWX_CLOUD: <cloud>
    # A sync overrides the project's ansible.cfg, and before ansible-core 2.19 would miss the project's collection.
    ANSIBLE_COLLECTIONS_PATH: collections:~/.ansible/collections:/usr/share/ansible/collections
  overwrite: true
  overwrite_vars: true
  update_on_launch: true
  timeout: 600

# Surveys pick from these by key, which is also the variable unless one is given. A question is optional text unless
# it says otherwise. Numbers are text too, because AWX refuses a blank number. None may name a file or a variable of
# the controller: whoever launches a template could send its credentials to a node.
questions:
  cluster_name:
    question_name: Cluster
    question_description: Lower-case letters, digits and hyphens. 24 characters fit every cloud.
    required: true
    min: 1
    max: 63
  any_cluster:
    variable: cluster_name
    question_name: Cluster
    question_description: Blank for all clusters.
  cluster_clouds:
    question_name: Clouds
    question_description: Where to look for the cluster. Leave a cloud out while it has an outage.
    type: multiselect
    choices: [<cloud>]
  cluster_accelerators:
    question_name: GPUs of each node
    question_description: Such as H100:8. Blank keeps a cluster's hardware, and gives a new one no GPUs.
  cluster_count:
    question_name: Nodes
    question_description: The head included. Blank keeps a cluster's size, and gives a new one 1.
  cluster_infra:
    question_name: Place
    question_description: Where a new cluster may go, as cloud/region/zone or the start of that. Blank for the cheapest.
  cluster_spot:
    question_name: Spot nodes
    question_description: They cost less, and the cloud can take them back.
    type: multiplechoice
    choices: ["no", "yes"]
  cluster_disk_size:
    question_name: Boot disk
    question_description: In GiB. Clouds with fixed disks are ruled out by it.
  cluster_max_hourly_cost:
    question_name: Most US dollars an hour
    question_description: For the whole cluster. Without it, a sold-out offer gives way to the next at any price.
  # No default: it would put a date on a running cluster that has none.
  cluster_ttl:
    question_name: Lifetime
    question_description: Such as 8h or 2d, after which the cluster is deleted. With none, a new one bills until down.
  cluster_engine:
    question_name: Engine
    question_description: Unanswered, a cluster keeps its engine and a new one gets Ray.
    type: multiplechoice
    choices: [ray, slurm, none]
  cluster_ports:
    question_name: Ports to open
    question_description: Such as 8080,9000-9010. Blank leaves them as they are.
  cluster_allow_shrink:
    question_name: Allow fewer nodes
    question_description: Lets a lower number of nodes delete the highest ranks.
    type: multiplechoice
    choices: ["no", "yes"]
    default: "no"
  cluster_workers_only:
    question_name: Workers only
    question_description: Spares the head.
    type: multiplechoice
    choices: ["no", "yes"]
    default: "no"
  cluster_wait_for_capacity:
    question_name: Wait for capacity
    question_description: How long to keep trying while the GPUs are sold out, such as 6h. Blank fails at once.
  node_authorized_keys:
    question_name: Your public SSH key
    question_description: The line in your .pub file, so that you can log in. One key a line. Never a private key.
    type: textarea
    max: 16384
  node_revoked_keys:
    question_name: Keys to revoke
    question_description: Public keys, one a line, or SHA256 fingerprints separated by commas.
    type: textarea
    max: 16384
  status_owner:
    question_name: Owner
    question_description: Blank for everybody's clusters.
  status_live:
    question_name: Ask the nodes
    question_description: Adds running jobs, GPU use and idle time.
    type: multiplechoice
    choices: ["no", "yes"]
    default: "no"
  new_lifetime:
    variable: cluster_ttl
    question_name: Lifetime from now
    question_description: Such as 8h or 2d. Give this or the date.
  cluster_expires_at:
    question_name: Expiry date
    question_description: Such as 2030-01-31T18:00:00Z.
  job_action:
    question_name: Action
    question_description: Run a new job, or turn to one that was started.
    type: multiplechoice
    choices: [run, follow, status, cancel]
    default: run
  job_command:
    question_name: Command
    question_description: Bash text for every node. AWX stores it and shows it, so keep secrets out.
    type: textarea
    max: 65536
  job_setup:
    question_name: Setup
    question_description: Bash text that must succeed on all nodes first.
    type: textarea
    max: 65536
  job_image:
    question_name: Container image
    question_description: Such as pytorch/pytorch:latest. Blank runs the command on the nodes themselves.
  job_buckets:
    question_name: Buckets
    question_description: One a line, such as /data s3://name/path. It is mounted, unless COPY or MOUNT_CACHED follows.
    type: textarea
    max: 16384
  job_recovery:
    question_name: Recover
    question_description: When a node is lost, rent another and start the command again. Keep checkpoints in a bucket.
    type: multiplechoice
    choices: ["no", "yes"]
    default: "yes"
  job_max_total_cost:
    question_name: Most US dollars in all
    question_description: Over all attempts of a job that is recovered.
  job_max_total_time:
    question_name: Most time in all
    question_description: Over all attempts of a job that is recovered, such as 12h.
  job_id:
    question_name: Job id
    question_description: Names the job. One that exists under this id is followed, not started again.
  job_nodes:
    question_name: Nodes to use
    question_description: Blank for all.
  job_time_limit:
    question_name: Time limit
    question_description: Such as 90m or 8h.
  job_detach:
    question_name: Detach
    question_description: End this AWX job as soon as all ranks have started.
    type: multiplechoice
    choices: ["no", "yes"]
    default: "no"

job_template_defaults:
  job_type: run
  # Otherwise one cluster's job would make every other cluster's wait.
  allow_simultaneous: true
  forks: 50
  # The user who launches a template owns what it rents.
  extra_vars: {gpufleet_awx_scope: all}

job_templates:
  - name: check
    description: Test each cloud's credential.
    playbook: playbooks/check.yml
    survey: [cluster_clouds]
  - name: offers
    description: List what can be rented, cheapest first.
    playbook: playbooks/offers.yml
    survey: [cluster_accelerators, cluster_count, cluster_infra, cluster_spot, cluster_max_hourly_cost, cluster_clouds]
    requesters: execute
    own: read
  - name: up
    description: Rent, resume or resize a cluster, and prepare its nodes.
    playbook: playbooks/up.yml
    # None. With 0 the site's own limit would kill it, and the rollback would not learn what it had rented.
    timeout: -1
    own: read
    notify: [error]
    ask_job_type_on_launch: true
    survey:
      - cluster_name
      - cluster_accelerators
      - cluster_count
      - cluster_ttl
      - cluster_max_hourly_cost
      - cluster_engine
      - cluster_infra
      - cluster_spot
      - cluster_disk_size
      - cluster_ports
      - cluster_wait_for_capacity
      - node_authorized_keys
      - node_revoked_keys
      - cluster_allow_shrink
      - cluster_clouds
  - name: run
    description: Run a command on all nodes of a cluster, as a gang.
    playbook: playbooks/run.yml
    job_credentials: true
    timeout: -1
    own: execute
    # Either would rent without an approval.
    own_vars: {job_launch: false, job_recovery: false}
    survey:
      - cluster_name
      - job_command
      - job_setup
      - job_image
      - job_buckets
      - job_nodes
      - job_time_limit
      - job_detach
      - job_action
      - job_id
      - cluster_clouds

  - name: rent and run
    description: Rent a cluster, run a command on it through lost nodes, and delete it.
    playbook: playbooks/run.yml
    job_credentials: true
    timeout: -1
    own: read
    notify: [error]
    extra_vars: {job_launch: true, job_down_after: true}
    survey: &rent_and_run
      - cluster_name
      - cluster_accelerators
      - cluster_count
      - cluster_ttl
      - cluster_max_hourly_cost
      - cluster_infra
      - cluster_spot
      - cluster_disk_size
      - cluster_wait_for_capacity
      - node_authorized_keys
      - job_command
      - job_setup
      - job_image
      - job_buckets
      - job_recovery
      - job_max_total_cost
      - job_max_total_time
      - job_id
      - cluster_clouds

  - name: status
    description: Show the clusters, their cost and their expiry.
    playbook: playbooks/status.yml
    requesters: execute
    survey: [any_cluster, status_owner, status_live, cluster_clouds]
  - name: health
    description: Examine a cluster, and name its bad nodes.
    playbook: playbooks/health.yml
    own: execute
    survey: [cluster_name, cluster_clouds]
  - name: extend
    description: Move a cluster's expiry.
    playbook: playbooks/extend.yml
    own: execute
    # AWX's form cannot blank a preset answer, and the two exclude each other.
    without: [cluster_ttl, cluster_expires_at]
    survey: [cluster_name, new_lifetime, cluster_expires_at, cluster_clouds]
  - name: stop
    description: Stop a cluster's nodes and keep their disks.
    playbook: playbooks/stop.yml
    job_credentials: true
    own: execute
    ask_job_type_on_launch: true
    survey: [cluster_name, cluster_workers_only, cluster_clouds]
  - name: down
    description: Delete a cluster's nodes and their disks.
    playbook: playbooks/down.yml
    job_credentials: true
    own: execute
    ask_job_type_on_launch: true
    survey: [cluster_name, cluster_workers_only, cluster_clouds]
  - name: reap
    description: Remove what has expired or was left behind, and deal with idle clusters.
    playbook: playbooks/reap.yml
    ask_job_type_on_launch: true
    # One at a time, and one that hangs must not hold up the rest for good.
    allow_simultaneous: false
    timeout: 3600
    notify: [error]
    # As the schedule has it. A job keeps no note of the expiries that it has announced.
    extra_vars: {reap_every: 10m}
    survey: [any_cluster, cluster_clouds]
  - name: rollback
    description: A step of the launch workflow. Removes the nodes that its up rented.
    playbook: extensions/awx/playbooks/rollback.yml
  - name: launch failed
    description: A step of the launch workflow. Marks it as failed once the rollback is done.
    playbook: extensions/awx/playbooks/launch_failed.yml

schedules:
  - name: reaper
    unified_job_template: reap
    rrule: DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=10

workflows:
  - name: launch
    description: Price a cluster, wait for approval, and rent it. A failure gives back what was rented.
    allow_simultaneous: true
    requesters: execute
    notify: [approvals, error]
    # No shrinking: this workflow never removes a node that was there before it.
    survey:
      - cluster_name
      - cluster_accelerators
      - cluster_count
      - cluster_ttl
      - cluster_max_hourly_cost
      - cluster_engine
      - cluster_infra
      - cluster_spot
      - cluster_disk_size
      - cluster_ports
      - cluster_wait_for_capacity
      - node_authorized_keys
      - cluster_clouds
    # A sync can fail for another cloud or for the Git host, which says nothing about the launch.
    retired_nodes: [sync <cloud>]
    # A node comes before the nodes that it leads to.
    nodes:
      - identifier: price
        unified_job_template: offers
        success_nodes: [approve]
      - identifier: approve
        approval_node:
          name: Rent this cluster?
          description: The output of the step before shows the prices.
          timeout: 86400
        success_nodes: [up]
      - identifier: up
        unified_job_template: up
        failure_nodes: [rollback]
      - identifier: rollback
        unified_job_template: rollback
        success_nodes: [failed]
      # AWX calls a workflow successful if every failure in it was handled.
      - identifier: failed
        unified_job_template: launch failed

  - name: launch job
    description: Price a cluster, wait for approval, rent it, run a command on it, and delete it.
    allow_simultaneous: true
    requesters: execute
    notify: [approvals, error]
    survey: *rent_and_run
    nodes:
      - identifier: price
        unified_job_template: offers
        success_nodes: [approve]
      - identifier: approve
        approval_node:
          name: Rent a cluster for this job?
          description: The output of the step before shows the prices.
          timeout: 86400
        success_nodes: [run]
      - identifier: run
        unified_job_template: rent and run
