"""OCI's Core Services, Identity and price lists, on one port. The region is in the host name."""

from .emulator import Oci

EMULATOR = Oci
