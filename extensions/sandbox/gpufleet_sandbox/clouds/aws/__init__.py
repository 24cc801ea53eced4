"""EC2 and the little of STS, SSO, SSM, Pricing and Service Quotas that goes with it, on one port."""

from .emulator import Aws

EMULATOR = Aws
