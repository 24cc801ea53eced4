"""AWS's options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  aws_enabled:
    description:
      - Whether to use AWS where neither C(clouds) nor C(infra) names it. Left out, it is used if any other
        C(aws_) option is set.
      - Falls back to E(GPUFLEET_AWS_ENABLED).
    type: bool
  aws_profile:
    description:
      - A profile in C(~/.aws), which may use keys, SSO, a role or a program.
      - Falls back to E(GPUFLEET_AWS_PROFILE). AWS's variables for keys come next, and then E(AWS_PROFILE).
    type: str
  aws_access_key_id:
    description:
      - The id of an access key.
      - Falls back to E(GPUFLEET_AWS_ACCESS_KEY_ID), then E(AWS_ACCESS_KEY_ID).
    type: str
  aws_secret_access_key:
    description:
      - That key's secret.
      - Falls back to E(GPUFLEET_AWS_SECRET_ACCESS_KEY), then E(AWS_SECRET_ACCESS_KEY).
    type: str
  aws_session_token:
    description:
      - The token of a temporary key.
      - Falls back to E(GPUFLEET_AWS_SESSION_TOKEN), then E(AWS_SESSION_TOKEN).
    type: str
  aws_use_metadata_server:
    description:
      - Lets a controller on AWS log in with its instance's or container's role.
      - Falls back to E(GPUFLEET_AWS_USE_METADATA_SERVER).
    type: bool
  aws_regions:
    description:
      - The only regions to use and to search. By default, all that the account has enabled.
      - Falls back to E(GPUFLEET_AWS_REGIONS).
    type: list
    elements: str
  aws_subnet:
    description:
      - Ids of the subnets that new nodes may go in. By default, those of each region's default VPC.
      - Falls back to E(GPUFLEET_AWS_SUBNET).
    type: list
    elements: str
  aws_capacity_reservation:
    description:
      - Ids of capacity reservations or Capacity Blocks. New nodes come from one of these or not at all.
      - Falls back to E(GPUFLEET_AWS_CAPACITY_RESERVATION).
    type: list
    elements: str
  aws_placement_group:
    description:
      - Whether a new cluster gets a cluster placement group. By default it does with C(network_tier=best).
      - Falls back to E(GPUFLEET_AWS_PLACEMENT_GROUP).
    type: bool
  aws_instance_profile:
    description:
      - The name or ARN of the instance profile for new nodes. Without it they have no credentials.
      - Falls back to E(GPUFLEET_AWS_INSTANCE_PROFILE).
    type: str
  aws_endpoint:
    description:
      - Scheme and host that replace those of every AWS service. It may hold C({region}). Plain http goes to
        loopback only.
      - Falls back to E(GPUFLEET_AWS_ENDPOINT), then E(AWS_ENDPOINT_URL_EC2).
    type: str
"""
