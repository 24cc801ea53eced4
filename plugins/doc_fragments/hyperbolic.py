"""Hyperbolic's options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  hyperbolic_api_key:
    description:
      - Key for Hyperbolic's API.
      - Falls back to E(GPUFLEET_HYPERBOLIC_API_KEY), E(HYPERBOLIC_API_KEY), E(HYPERBOLIC_API_TOKEN), then the files
        C(~/.hyperbolic/config.json) and C(~/.hyperbolic/api_key).
    type: str
  hyperbolic_endpoint:
    description:
      - Scheme and host that replace C(https://api.hyperbolic.ai). Plain http goes to loopback only.
      - Falls back to E(GPUFLEET_HYPERBOLIC_ENDPOINT).
    type: str
"""
