"""FluidStack's options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  fluidstack_client_id:
    description:
      - Id of an OAuth client for FluidStack Atlas. Its tokens are renewed as they run out.
      - Falls back to E(GPUFLEET_FLUIDSTACK_CLIENT_ID), then E(ATLAS_CLIENT_ID).
    type: str
  fluidstack_client_secret:
    description:
      - That client's secret.
      - Falls back to E(GPUFLEET_FLUIDSTACK_CLIENT_SECRET), then E(ATLAS_CLIENT_SECRET).
    type: str
  fluidstack_token:
    description:
      - A bearer token for Atlas, in place of a client. It expires, and cannot be renewed.
      - Falls back to E(GPUFLEET_FLUIDSTACK_TOKEN), E(ATLAS_API_TOKEN), then the file C(~/.fluidstack/token).
    type: str
  fluidstack_project:
    description:
      - The Atlas project, by id or name. It may be left out while the credentials reach only one.
      - Falls back to E(GPUFLEET_FLUIDSTACK_PROJECT), then E(ATLAS_PROJECT_ID).
    type: str
  fluidstack_regions:
    description:
      - The only Atlas regions to use, for credentials that do not reach all. Clusters in other regions are not seen.
      - Falls back to E(GPUFLEET_FLUIDSTACK_REGIONS), then to every region that Atlas lists.
    type: list
    elements: str
  fluidstack_api_key:
    description:
      - Key for FluidStack's legacy Platform API, which is used when there are no Atlas credentials.
      - Falls back to E(GPUFLEET_FLUIDSTACK_API_KEY), E(FLUIDSTACK_API_KEY), then the file C(~/.fluidstack/api_key).
    type: str
  fluidstack_api:
    description:
      - V(atlas) or V(platform), to choose when there are credentials for both.
      - Falls back to E(GPUFLEET_FLUIDSTACK_API).
    type: str
  fluidstack_endpoint:
    description:
      - Scheme and host that replace those of every FluidStack URL. Plain http goes to loopback only.
      - For Atlas it may hold C({region}), which becomes C(api) for the list of regions and C(oauth) for tokens.
      - Falls back to E(GPUFLEET_FLUIDSTACK_ENDPOINT).
    type: str
"""
