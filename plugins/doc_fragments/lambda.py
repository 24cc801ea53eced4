"""Lambda's options."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  lambda_enabled:
    description:
      - Whether to use Lambda where neither C(clouds) nor C(infra) names it. Left out, it is used if any other
        C(lambda_) option is set.
      - Falls back to E(GPUFLEET_LAMBDA_ENABLED).
    type: bool
  lambda_api_key:
    description:
      - Key for Lambda's API.
      - Falls back to E(GPUFLEET_LAMBDA_API_KEY), E(LAMBDA_API_KEY), then the file C(~/.lambda_cloud/lambda_keys).
    type: str
  lambda_endpoint:
    description:
      - Scheme and host that replace C(https://cloud.lambda.com). Plain http goes to loopback only.
      - Falls back to E(GPUFLEET_LAMBDA_ENDPOINT).
    type: str
"""
