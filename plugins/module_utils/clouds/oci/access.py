"""OCI's options and credentials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...base.clock import Clock
from ...driver import Driver
from . import credentials

OPTIONS: dict[str, dict[str, Any]] = {
    "oci_config_file": {"type": "str"},
    "oci_profile": {"type": "str"},
    "oci_auth": {"type": "str"},
    "oci_tenancy": {"type": "str"},
    "oci_user": {"type": "str"},
    "oci_fingerprint": {"type": "str"},
    "oci_key_file": {"type": "str", "no_log": False},
    "oci_key_content": {"type": "str", "no_log": True},
    "oci_pass_phrase": {"type": "str", "no_log": True},
    "oci_security_token_file": {"type": "str", "no_log": False},
    "oci_region": {"type": "str"},
    "oci_regions": {"type": "list", "elements": "str"},
    "oci_compartment": {"type": "str"},
    "oci_subnet": {"type": "list", "elements": "str"},
    "oci_capacity_reservation": {"type": "list", "elements": "str"},
    "oci_accept_marketplace_terms": {"type": "bool"},
    "oci_check_stock": {"type": "bool"},
    "oci_cert_bundle": {"type": "str"},
    "oci_endpoint": {"type": "str"},
}
HOW_TO_LOG_IN = "Run 'oci setup config' to write ~/.oci/config; name a profile other than DEFAULT in OCI_CLI_PROFILE."
PACKAGES = {"oci": "oci", "requests": "requests"}
SECRET_VARIABLES = r"OCI_.*"
SHARED_VARIABLES: str | None = SECRET_VARIABLES
PLAIN_VARIABLES = r"OCI_(\w+_)?(FILE|PROFILE|AUTH|AUTH_TYPE|TENANCY|USER|USER_ID|FINGERPRINT|REGION|ENDPOINT|BUNDLE)"


def secret_paths(params: Mapping[str, Any]) -> list[str | None]:
    return credentials.paths(params)


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    found = credentials.find(params)
    if found is None:
        return None
    from .driver import Oci

    return Oci(params, found, clock)
