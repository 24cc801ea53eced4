"""Options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  oci_endpoint:
    description: Scheme and host that replace the cloud's own.
    type: str
"""
