"""FluidStack's options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  fluidstack_api_key:
    description:
      - Key for FluidStack's Platform API.
      - Falls back to E(GPUFLEET_FLUIDSTACK_API_KEY), E(FLUIDSTACK_API_KEY), then the file C(~/.fluidstack/api_key).
    type: str
  fluidstack_endpoint:
    description:
      - Scheme and host that replace C(https://platform.fluidstack.io). Plain http goes to loopback only.
      - Falls back to E(GPUFLEET_FLUIDSTACK_ENDPOINT).
    type: str
"""
