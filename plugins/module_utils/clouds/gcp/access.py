"""GCP's options, and the way from them to a driver."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...base.clock import Clock
from ...driver import Driver, Login
from . import credentials

OPTIONS: dict[str, dict[str, Any]] = {
    "gcp_project": {"type": "str"},
    "gcp_service_account_file": {"type": "str"},
    "gcp_service_account_contents": {"type": "raw", "no_log": True},
    "gcp_access_token": {"type": "str", "no_log": True},
    "gcp_auth_kind": {"type": "str"},
    "gcp_endpoint": {"type": "str"},
    "gcp_use_tpu_api": {"type": "bool"},
    "gcp_network": {"type": "str"},
    "gcp_subnet": {"type": "str"},
    "gcp_public_ip": {"type": "bool"},
    "gcp_manage_firewall": {"type": "bool"},
    "gcp_node_service_account": {"type": "str"},
    "gcp_os_login": {"type": "bool"},
    "gcp_enforce_ttl": {"type": "bool"},
    "gcp_reservations": {"type": "list", "elements": "str"},
    "gcp_flex_start": {"type": "bool"},
    "gcp_queued_resource": {"type": "bool"},
}
HOW_TO_LOG_IN = "Run 'gcloud auth application-default login', or set GOOGLE_APPLICATION_CREDENTIALS to a key file."
PACKAGES = {"google": "google-auth", "requests": "requests"}
SECRET_VARIABLES = r"CLOUDSDK_.*|(GCP|GCE|GOOGLE)_.*(CREDENTIALS|TOKEN|SERVICE_ACCOUNT|KEYFILE).*"
SHARED_VARIABLES: str | None = r"(CLOUDSDK|GOOGLE)_.*"
PLAIN_VARIABLES = (
    r"GCP_SERVICE_ACCOUNT_FILE|GCP_AUTH_KIND|GCE_CREDENTIALS_FILE_PATH|GOOGLE_APPLICATION_CREDENTIALS"
    r"|(GCP|GCE|GOOGLE_CLOUD|GCLOUD)_PROJECT|GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"
    r"|CLOUDSDK_(CONFIG|ACTIVE_CONFIG_NAME|CORE_PROJECT|COMPUTE_REGION|AUTH_CREDENTIAL_FILE_OVERRIDE)"
)


def secret_paths(params: Mapping[str, Any]) -> list[str | None]:
    return credentials.paths(params)


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    found = credentials.find(params)
    if not found:
        return None
    from .driver import Gcp
    from .session import Session

    driver = Gcp(Session(params, found, credentials.project(params, found), clock), params)
    driver.login = Login(found.source, expires=found.kind == credentials.TOKEN)
    return driver
