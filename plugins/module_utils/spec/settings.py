"""Connection settings: the option, then GPUFLEET_<OPTION>, then the vendor's own variables and files."""

from __future__ import annotations

import ipaddress
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ..base import values
from ..base.errors import FleetError, Kind, invalid, printable
from ..base.text_files import read_text


@dataclass(frozen=True)
class Found:
    value: str
    source: str


def find(params: Mapping[str, Any], option: str, *vendor_variables: str) -> Found | None:
    if value := values.text(params.get(option)):
        return Found(value, f"the option {option}")
    for variable in (f"GPUFLEET_{option.upper()}", *vendor_variables):
        if value := values.text(os.environ.get(variable)):
            return Found(value, f"the variable {variable}")
    return None


def setting(params: Mapping[str, Any], option: str, *vendor_variables: str) -> str | None:
    found = find(params, option, *vendor_variables)
    return found.value if found else None


def listed(params: Mapping[str, Any], option: str) -> list[str]:
    return values.items(params.get(option)) or values.items(os.environ.get(f"GPUFLEET_{option.upper()}"))


def all_given(params: Mapping[str, Any], option: str, *vendor_variables: str) -> list[str | None]:
    """The values that are outranked too."""
    variables = (f"GPUFLEET_{option.upper()}", *vendor_variables)
    return [values.text(one) for one in (params.get(option), *map(os.environ.get, variables))]


def switch(params: Mapping[str, Any], option: str, *, default: bool = False) -> bool:
    value = setting(params, option)
    return default if value is None else values.boolean(option, value)


def find_in_file(path: str, json_field: str | None = None) -> Found | None:
    value = from_file(path, json_field)
    return Found(value, f"the file {path}") if value else None


def from_file(path: str, json_field: str | None = None) -> str | None:
    """The text of a credential file, or one field of it. A file that exists but cannot be read is an error."""
    try:
        content = read_text(path)
        return values.text(json.loads(content).get(json_field) if json_field and content.strip() else content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except FleetError as error:
        raise FleetError(Kind.AUTH, error.problem, error.next_step) from None
    except (OSError, ValueError, AttributeError):
        form = f'JSON with a field "{json_field}"' if json_field else "UTF-8 text"
        raise FleetError(Kind.AUTH, f"{path} cannot be read as {form}", "Repair or remove the file.") from None


def api_key(option: str, key: str) -> str:
    # An HTTP library would quote a bad header value in its error.
    if not re.fullmatch(r"[!-~]+", key):
        raise FleetError(Kind.AUTH, f"{option}: the key holds spaces, line breaks or non-ASCII text", "Copy it again.")
    return key


def endpoint(params: Mapping[str, Any], option: str, default: str, region: str | None = None) -> str:
    """Scheme and host, with `{region}` filled in. Never quoted in an error, since a URL can hold a password."""
    url = setting(params, option) or default
    example = f"Write it like {default}."
    if region is not None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}", region):
            raise invalid(f"'{printable(region)}' is not the name of a region")
        url = url.replace("{region}", region.lower())
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and values.is_host(parts.hostname) and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url or "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment:
        raise invalid(f"{option} must be a scheme, a host and perhaps a port, with nothing else", example)
    if parts.scheme == "http" and not is_loopback(url):
        raise invalid(f"{option}: plain http would expose the credentials, so it goes to loopback only", example)
    return f"{parts.scheme}://{parts.netloc}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
