"""GCP's options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  gcp_project:
    description:
      - Id of the GCP project. Like every option of GCP's, it falls back to its name in capitals after C(GPUFLEET_).
      - Then come E(GCP_PROJECT), E(GCE_PROJECT), E(GOOGLE_CLOUD_PROJECT), E(GCLOUD_PROJECT), E(CLOUDSDK_CORE_PROJECT),
        the project of the key, and that of gcloud's active configuration.
    type: str
  gcp_service_account_file:
    description:
      - Path of a service account's key file, or of a file that C(gcloud auth application-default login) wrote.
      - Falls back to E(GCP_SERVICE_ACCOUNT_FILE), E(GCE_CREDENTIALS_FILE_PATH), E(GOOGLE_APPLICATION_CREDENTIALS),
        then gcloud's application default file.
    type: str
  gcp_service_account_contents:
    description: What such a file holds, as JSON text or a mapping. Falls back to E(GCP_SERVICE_ACCOUNT_CONTENTS).
    type: raw
  gcp_access_token:
    description:
      - An OAuth access token. It cannot be renewed, and usually lasts an hour.
      - Falls back to E(GCP_ACCESS_TOKEN) and E(CLOUDSDK_AUTH_ACCESS_TOKEN).
    type: str
  gcp_auth_kind:
    description:
      - V(machineaccount) asks the metadata server of the VM that Ansible runs on, which nothing else does.
      - V(serviceaccount), V(accesstoken) and V(application) choose among several credentials.
      - Falls back to E(GCP_AUTH_KIND).
    type: str
  gcp_endpoint:
    description:
      - Scheme and host that replace those of all Google's APIs, the token service and the metadata server.
      - Plain http goes to loopback only.
    type: str
  gcp_use_tpu_api:
    description: V(false) neither lists nor rents TPUs, for credentials that may not read them. True if left out.
    type: bool
  gcp_network:
    description: The nodes' VPC network, as a name or C(projects/P/global/networks/N). V(default) if left out.
    type: str
  gcp_subnet:
    description: The nodes' subnet, as a name or, for a shared VPC, C(projects/HOST/regions/R/subnetworks/N).
    type: str
  gcp_public_ip:
    description: V(false) gives nodes no public address. True if left out.
    type: bool
  gcp_manage_firewall:
    description: V(false) makes no rules in the nodes' network, for one whose rules others keep. True if left out.
    type: bool
  gcp_node_service_account:
    description: Email of the service account that nodes act as, or V(default). VMs get none if it is left out.
    type: str
  gcp_os_login:
    description: Whether nodes use OS Login. Left out, the project's C(enable-oslogin) metadata decides.
    type: bool
  gcp_enforce_ttl:
    description:
      - Whether GCP itself deletes the VMs at their expiry. True if left out.
      - With V(false) the C(reap) playbook must do it, and the expiry can move while the nodes run.
    type: bool
  gcp_reservations:
    description:
      - Specifically targeted reservations that the launch may use, as names or C(projects/P/reservations/N).
      - Open reservations are used without being named.
    type: list
    elements: str
  gcp_flex_start:
    description: Queue for GPU VMs through a managed instance group. They all come at once, for up to 7 days.
    type: bool
  gcp_queued_resource:
    description: Queue for a TPU through a queued resource.
    type: bool
"""
