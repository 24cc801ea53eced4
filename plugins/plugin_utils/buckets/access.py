"""How nodes log in to a bucket: with what `job_bucket_access` names, else by their own identity, or anonymously."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.spec.settings import from_file
from ..job import plain_yaml
from .entries import SCHEMES, Bucket

OPTION = "job_bucket_access"
NAMED, IDENTITY, ANONYMOUS = "named", "node identity", "anonymous"
_KEYS = ("access_key_id", "secret_access_key", "session_token")
FIELDS = (*_KEYS, "endpoint", "region", "account_id", "namespace", "compartment", "project", "service_account_file")
# What naming a store alone takes from the controller's environment.
_VARIABLES = {
    "s3": {key: f"AWS_{key.upper()}" for key in _KEYS},
    "r2": {key: f"R2_{key.upper()}" for key in (*_KEYS[:2], "account_id")},
    "gs": {"service_account_file": "GOOGLE_APPLICATION_CREDENTIALS"},
}
# The cloud whose nodes have an identity for each store.
HOME_CLOUDS = {"s3": "aws", "gs": "gcp", "oci": "oci"}
# Where nodes get one only on request, the option that asks for it.
IDENTITY_OPTIONS = {"aws": "aws_instance_profile", "gcp": "gcp_node_service_account"}
_GOOGLE_S3 = "https://storage.googleapis.com"


@dataclass(frozen=True)
class Login:
    kind: str
    settings: dict[str, str] = field(repr=False)  # Of an rclone remote.


class BucketAccess:
    def __init__(self, value: object) -> None:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = plain_yaml.load(value, OPTION)
        given = value if isinstance(value, Mapping) else dict.fromkeys(values.items(value))
        self._entries = {_scope(key): _entry(_scope(key), one) for key, one in given.items()}
        self.from_environment = [_scope(key) for key, one in given.items() if not isinstance(one, Mapping)]

    @property
    def first_store(self) -> str | None:
        return next((key.partition("://")[0] for key in self._entries), None)

    def secrets(self) -> list[str]:
        return [
            entry[key] for entry in self._entries.values() for key in (*_KEYS[1:], "service_account") if key in entry
        ]

    def logins(self, bucket: Bucket, cloud: str | None) -> list[Login]:
        """In the order in which a node of that cloud tries them."""
        store, entry = str(bucket.store), self._of(bucket)
        if "service_account" in entry:
            return [Login(NAMED, _google(entry, service_account_credentials=entry["service_account"]))]
        if "access_key_id" in entry:
            keys: dict[str, str] = {key: entry[key] for key in _KEYS if key in entry}
            return [Login(NAMED, self._s3(bucket) | keys)]
        is_native = store == "gs" and "endpoint" not in entry
        anonymous = Login(ANONYMOUS, _google(entry, anonymous="true") if is_native else self._s3(bucket))
        if cloud is None or cloud != HOME_CLOUDS.get(store) or "endpoint" in entry:
            return [anonymous]
        if store == "oci":
            place = {key: text for key, text in entry.items() if key in ("namespace", "region", "compartment")}
            own = {
                "type": "oracleobjectstorage",
                "provider": "instance_principal_auth",
                "no_check_bucket": "true",
                **place,
            }
        else:
            own = _google(entry, env_auth="true") if is_native else {**self._s3(bucket), "env_auth": "true"}
        return [Login(IDENTITY, own), anonymous]

    def endpoint(self, bucket: Bucket) -> str:
        """Empty for AWS, and for Google's own interface."""
        entry, store = self._of(bucket), bucket.store
        if "endpoint" in entry or store == "s3":
            return entry.get("endpoint", "")
        if store == "gs":
            return _GOOGLE_S3 if "access_key_id" in entry else ""
        needed = {"r2": ["account_id"], "oci": ["namespace", "region"]}.get(str(store), ["endpoint"])
        if not all(key in entry for key in needed):
            example = json.dumps({OPTION: {store: dict.fromkeys(needed, "...")}})
            raise invalid(f"{bucket.root} needs its {' and '.join(needed)}", f"Give -e '{example}'.")
        if store == "r2":
            return f"https://{entry['account_id']}.r2.cloudflarestorage.com"
        return f"https://{entry['namespace']}.compat.objectstorage.{entry['region']}.oraclecloud.com"

    def _of(self, bucket: Bucket) -> dict[str, str]:
        entry = dict(self._entries.get(bucket.root, self._entries.get(str(bucket.store), {})))
        if bucket.store == "s3":
            # Where the store is, as S3's own tools are told. These are no credentials.
            places = {
                "endpoint": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
                "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
            }
            for key, names in places.items():
                if found := next(filter(None, (values.text(os.environ.get(name)) for name in names)), None):
                    entry.setdefault(key, found)
        return entry | ({"region": bucket.region} if bucket.region else {})

    def _s3(self, bucket: Bucket) -> dict[str, str]:
        endpoint, region = self.endpoint(bucket), self._of(bucket).get("region", "auto" if bucket.store == "r2" else "")
        # rclone would otherwise try to make the bucket before each upload, which few keys may do.
        settings = {"type": "s3", "provider": "Other" if endpoint else "AWS", "no_check_bucket": "true"}
        is_constrained = not endpoint and region not in ("", "us-east-1")
        place = {"endpoint": endpoint, "region": region, "location_constraint": region if is_constrained else ""}
        return settings | {key: value for key, value in place.items() if value}


def _google(entry: Mapping[str, str], **login: str) -> dict[str, str]:
    project = {"project_number": entry["project"]} if "project" in entry else {}
    return {"type": "google cloud storage", "bucket_policy_only": "true", **project, **login}


def _scope(key: object) -> str:
    """A store, or one bucket of it."""
    store, separator, name = str(key).strip().rstrip("/").partition("://")
    if not store.isalnum() or len(store) > 12 or "/" in name:
        raise invalid(f"{OPTION} must name stores such as s3, or buckets such as s3://name")
    return SCHEMES.get(store.lower(), store.lower()) + separator + name


def _entry(scope: str, given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):
        if unknown := sorted(map(printable, given.keys() - set(FIELDS))):
            raise invalid(
                f"{OPTION}: {scope} has no field {', '.join(unknown)}", f"The fields are {', '.join(FIELDS)}."
            )
        entry = {key: text for key, one in given.items() if (text := values.text(one))}
    else:
        entry = _from_environment(scope)
    if ("access_key_id" in entry) != ("secret_access_key" in entry):
        raise invalid(f"{OPTION}: {scope} needs both access_key_id and secret_access_key")
    if not all(value.isprintable() for value in entry.values()):
        raise invalid(f"{OPTION}: a value of {scope} holds a line break or a control character")
    if "service_account_file" in entry:
        key = _service_account(entry.pop("service_account_file"))
        entry = {"project": str(key.get("project_id", "")), **entry, "service_account": json.dumps(key)}
    return entry


def _from_environment(scope: str) -> dict[str, str]:
    names = _VARIABLES.get(scope.partition("://")[0])
    if names is None:
        raise invalid(f"{OPTION}: {scope} has no usual variables", "Give its access_key_id and secret_access_key.")
    entry = {key: text for key, name in names.items() if (text := values.text(os.environ.get(name)))}
    if missing := [name for key, name in names.items() if key not in entry and key != "session_token"]:
        raise invalid(f"{OPTION} names {scope}, but {' and '.join(missing)} is not set")
    return entry


def _service_account(path: str) -> Json:
    try:
        key = json.loads(from_file(path) or "")
        if key["type"] == "service_account":
            return dict(key)
    except (ValueError, LookupError, TypeError):
        pass
    raise invalid(f"{OPTION}: {printable(path)} is not the key file of a Google service account")
