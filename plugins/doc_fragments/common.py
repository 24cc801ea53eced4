"""Options that several modules share."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
requirements:
  - Python 3.10 or later
  - requests
  - google-auth, for GCP
  - oci, for OCI
"""

    CLOUDS = r"""
options:
  clouds:
    description:
      - The clouds to use, of V(gcp), V(oci), V(cudo), V(fluidstack), V(hyperbolic), V(aws) and V(lambda).
      - Each needs credentials. By default, all that have them are used, but for the last two, which are opt-in.
    type: list
    elements: str
"""

    INFRA = r"""
options:
  infra:
    description:
      - Where a new cluster may go, each as C(cloud[/region[/zone]]), with V(*) for any.
      - An existing one is looked for everywhere.
    type: list
    elements: str
  alternatives:
    description:
      - Up to 16 variants of the request, any of which will do. Each is a mapping that overrides some of
        C(accelerators), C(cpus), C(memory), C(instance_type), C(spot), C(image), C(disk_size), C(disk_tier),
        C(network_tier), C(volumes), C(ports), C(labels), C(max_hourly_cost) and C(infra).
    type: list
    elements: dict
  ordered:
    description: Try O(alternatives) in the order given, not by price.
    type: bool
    default: false
"""

    REGION = r"""
options:
  region:
    description: The region for a new cluster; by default the cheapest. An existing cluster is looked for everywhere.
    type: str
  zone:
    description: The zone for a new cluster. A cloud without zones is ruled out by it.
    type: str
"""

    HARDWARE = r"""
options:
  count:
    description:
      - Nodes, head included, from 1 to 1000.
      - Left out, a new cluster gets 1, and an existing one the size that it remembers.
    type: raw
  accelerators:
    description:
      - GPUs of each node, such as V(H100:8), V(8xH100), V(h100) (one), V(A100-80GB:4) or V(H100-SXM:8).
      - A mapping of model to count works too, and a list gives alternatives.
      - V(80GB+) and V(nvidia:24GB:2) ask for any model with that much memory.
      - V(H100) matches every form and size of that model. A TPU slice is named like V(tpu-v5litepod-16).
      - With no hardware named at all, a launch takes the cheapest x86 node with 2 vCPUs, 8 GiB and no GPU.
    type: raw
  cpus:
    description: vCPUs of each node, as V(32) or, for at least that many, V(32+).
    type: raw
  memory:
    description: Memory of each node, as V(64) or V(64+) GiB, with a unit, or as V(4x) for at least 4 GiB a vCPU.
    type: raw
  instance_type:
    description: An instance type, as M(gpufleet.cloud.offer_info) shows it.
    type: str
  spot:
    description: Rent preemptible nodes.
    type: bool
  stoppable:
    description:
      - Take only nodes that can be stopped.
      - The playbooks and the C(cluster) role set it for C(node_idle_action=stop) and for a task's C(autostop).
    type: bool
    default: false
  check_python:
    description:
      - Refuse an image whose Python is known to be older than 3.9, which the roles need. Otherwise it gets a warning.
      - The playbooks C(up), C(run) and C(check) turn it on, unless C(cluster_check_python) says otherwise.
    type: bool
    default: false
  image:
    description: A machine image of the cloud. A C(docker:) image is refused.
    type: str
  disk_size:
    description: Size of the boot disk, in GiB unless a unit is given.
    type: raw
  disk_tier:
    description: Speed of the boot disk, V(low), V(medium), V(high), V(ultra), or V(best) for each cloud's best.
    type: str
  network_tier:
    description: V(standard), or V(best) for the cloud's fast fabric between nodes.
    type: str
  ports:
    description:
      - Ports to open to the outside, such as V(8080) or V(9000-9010), one or a list.
      - Left out means unchanged, and an empty list closes them.
    type: raw
  max_hourly_cost:
    description: Most US dollars an hour for the whole cluster. An offer with no known price is then ruled out.
    type: raw
notes:
  - An option that a cloud cannot honour rules that cloud out, with the reason, before anything is rented.
  - An empty string counts as left out.
"""

    LIFECYCLE = r"""
options:
  name:
    description:
      - The cluster's name, of lower-case letters, digits and hyphens, starting with a letter.
      - 24 characters fit every cloud.
    type: str
    required: true
  state:
    description:
      - V(present) creates missing ranks, starts stopped nodes, and waits until each runs and has an address.
      - V(stopped) stops the nodes and keeps their disks.
      - V(extended) only moves the expiry, to O(expires_at) or to O(ttl) from now. It makes and starts nothing.
      - V(absent) deletes the nodes with their boot disks, and succeeds only once a listing shows them gone.
    type: str
    choices: [present, stopped, extended, absent]
    default: present
  workers_only:
    description: Spare the head when stopping or removing.
    type: bool
    default: false
  only_launch:
    description: Remove only the nodes of this launch id. An empty string is refused, not read as "all".
    type: str
  only_expired:
    description: Remove the cluster only if its expiry has passed.
    type: bool
    default: false
  delete_volumes:
    description:
      - With O(state=absent), also delete the data disks that were made for this cluster, B(and their data).
      - It works on a cluster whose nodes are gone already. A disk that this collection did not make always stays.
    type: bool
    default: false
  allow_shrink:
    description: Let a lower O(count) remove the highest ranks.
    type: bool
    default: false
  allow_larger:
    description:
      - Accept an existing cluster that has more GPUs of the model, vCPUs, memory or boot disk than were asked for.
      - The C(run) playbook sets it for a task file.
    type: bool
    default: false
  keep_ports:
    description:
      - Open O(ports) beside those that are open, and close none. The C(run) playbook sets it for a task file's ports.
    type: bool
    default: false
  preferred_disk_size:
    description:
      - Size of a new cluster's boot disks if O(disk_size) is left out. Unlike that, it rules no cloud out.
    type: raw
  replace:
    description: Ids of nodes to rebuild in their ranks, with blank disks. An id that is gone does nothing.
    type: list
    elements: str
  volumes:
    description:
      - Up to 32 data disks, which the C(node) role mounts. Each has a C(name) and a C(path).
      - With a C(size), a disk that does not exist is made, one for each node, as C(<name>-<rank>).
      - The other fields are C(tier), C(type) (V(network) or V(instance)), C(mode) (V(read_write) or V(read_only))
        and C(auto_delete). Without the last, a disk outlives the cluster.
    type: list
    elements: dict
  allowed_cidrs:
    description: Address ranges that may reach O(ports). Where the cloud has no firewall, the C(node) role enforces it.
    type: raw
  ssh_cidrs:
    description: Address ranges that may reach SSH. Where the cloud has no firewall, the C(node) role enforces it.
    type: raw
  ttl:
    description:
      - A lifetime such as V(90m), V(8h) or V(2d). It sets an expiry if the cluster has none.
      - Only with O(state=extended) does it move a date, and then never forward.
    type: str
  expires_at:
    description: Sets or moves the expiry, as in V(2030-01-31T18:00:00Z). It is rounded up to a whole minute.
    type: str
  ssh_public_keys:
    description:
      - Public keys for new nodes, or their paths, one or a list.
      - By default the first of C(~/.ssh/id_ed25519.pub), C(id_ecdsa.pub), C(id_rsa.pub) and the SSH agent's keys.
    type: raw
  ssh_user:
    description: The login user to report in place of the cloud's.
    type: str
  labels:
    description: Labels for the nodes, on clouds that have labels.
    type: dict
  owner:
    description:
      - Whose cluster this is, on clouds that have labels. The others report the user who rented it.
      - A cluster of another owner is a conflict, in every state.
    type: str
  default_owner:
    description:
      - The owner of a new cluster if O(owner) is left out, on clouds that have labels.
      - It rules no cloud out, and is compared with no cluster that exists.
    type: str
  max_owner_hourly_cost:
    description:
      - The most US dollars an hour that all clusters of this one's owner may cost together, over all clouds in use.
      - Checked before nodes are rented or resumed. An unreadable cloud or an unknown price refuses the run.
      - Clusters on a cloud that stores no owner count for every owner.
    type: raw
  budget_clouds:
    description: Clouds that O(max_owner_hourly_cost) counts even where this run leaves them out.
    type: list
    elements: str
  take_over:
    description: Act on a cluster of another O(owner). With O(state=present) its owner changes, if the cloud can.
    type: bool
    default: false
  expect_account:
    description: Maps a cloud to an account id. Another account, or a cloud that cannot tell, refuses before any write.
    type: dict
  wait_timeout:
    description: Seconds for the waits of one attempt and, separately, for its rollback. By default 1800.
    type: raw
  wait_for_capacity:
    description:
      - How long to keep trying while no place has the nodes, such as V(6h). No new node is held meanwhile.
      - An error that waiting cannot cure ends the wait. O(ttl) counts from the launch that succeeds.
    type: raw
attributes:
  check_mode:
    description: Shows the plan and sends no write.
    support: full
  diff_mode:
    description: Shows the nodes before and after.
    support: full
"""
