"""Cudo's options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  cudo_api_key:
    description:
      - Key for Cudo's API.
      - Falls back to E(GPUFLEET_CUDO_API_KEY), E(CUDO_API_KEY), then the context in O(cudo_config_file).
    type: str
  cudo_project:
    description:
      - Id of the Cudo project that holds the clusters.
      - Falls back to E(GPUFLEET_CUDO_PROJECT), E(CUDO_PROJECT_ID), then the context in O(cudo_config_file).
    type: str
  cudo_config_file:
    description:
      - The file of keys and contexts that C(cudoctl) writes. It is read when the key or the project is not given.
      - Falls back to E(GPUFLEET_CUDO_CONFIG_FILE), then C(~/.config/cudo/cudo.yml).
    type: str
  cudo_context:
    description:
      - The context to use in O(cudo_config_file).
      - Falls back to E(GPUFLEET_CUDO_CONTEXT), E(CUDOCTL_CONTEXT), then the file's C(current-context).
    type: str
  cudo_private_network:
    description:
      - Give a new Cudo cluster a private network of its own, which bills by the hour and is removed with it.
      - Falls back to E(GPUFLEET_CUDO_PRIVATE_NETWORK). Left out, new nodes follow the existing ones.
    type: bool
  cudo_network:
    description:
      - Id of an existing private network for a new Cudo cluster. It fixes the data centre, and is never removed.
      - Falls back to E(GPUFLEET_CUDO_NETWORK).
    type: str
  cudo_endpoint:
    description:
      - Scheme and host that replace C(https://rest.compute.cudo.org). Plain http goes to loopback only.
      - Falls back to E(GPUFLEET_CUDO_ENDPOINT).
    type: str
"""
