"""The variables that a rank gets: the user's own, and those that tell it its place in the gang."""

from __future__ import annotations

import contextlib
import getpass
import json
import os
import re
import zlib
from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from . import credentials, plain_yaml

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# What Linux allows for one variable, less room for its name.
MAX_VALUE_BYTES = 130_000

_END = r"[ \t]*(?:(?<=[ \t])\#[^\n]*)?$"
_LINE = re.compile(
    rf"""^[ \t]*(?:export[ \t]+)?(?:
        (?P<name>[^=\#\n]*)=(?:[ \t]*'(?P<literal>[^']*)'|[ \t]*"(?P<quoted>(?:\\.|[^"\\])*)"|(?P<bare>[^\n]*?)){_END}
        |(?P<names>[^\#\n]*)[^\n]*)""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)

Declared = Mapping[str, str | None]


def as_text(value: object) -> str:
    if isinstance(value, (Mapping, list, tuple)):
        return json.dumps(value, default=str)
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse(option: str, value: object) -> dict[str, str | None]:
    """A mapping, a list of NAME or NAME=value, or the text of either. None stands for a bare name."""
    if isinstance(value, str):
        is_yaml = re.match(r"\s*([\[{]|-\s|\w+:(\s|$))", value)
        value = plain_yaml.load(value, option) if is_yaml else _entries(option, value)
    if isinstance(value, (list, tuple)):
        entries = (as_text(entry) for entry in value)
        pairs = (
            one.partition("=")
            for entry in entries
            for one in ([entry] if "=" in entry else entry.replace(",", " ").split())
        )
        value = {name.strip(): text if equals else None for name, equals, text in pairs}
    if not isinstance(value, Mapping):
        raise invalid(f"{option} must be a mapping of names to values, or a list of names")
    return {str(name): None if one is None else as_text(one) for name, one in value.items()}


def _entries(option: str, text: str) -> list[str]:
    """The lines of a .env file, or names alone."""
    entries = []
    earlier: dict[str, str] = {}
    for line in _LINE.finditer(text.removeprefix("\ufeff").replace("\r\n", "\n")):
        if line["names"] is not None:
            entries.append(line["names"])
            continue
        if line["literal"] is not None:
            value = line["literal"]
        elif line["quoted"] is not None:
            value = _expand(line["quoted"], earlier, escapes=True)
        elif re.search(rf"[ ,]{NAME.pattern}=", line["bare"]):
            raise invalid(f"{option}: a line seems to set several variables", "Give one a line, or quote the value.")
        else:
            value = _expand(line["bare"].strip(), earlier, escapes=False)
        earlier[line["name"].strip()] = value
        entries.append(f"{line['name']}={value}")
    return entries


def _expand(value: str, earlier: Mapping[str, str], *, escapes: bool) -> str:
    def meaning(match: re.Match[str]) -> str:
        if match["escaped"]:
            return {"n": "\n", "t": "\t"}.get(match["escaped"], match["escaped"]) if escapes else match[0]
        return earlier.get(match["name"].strip("{}"), match[0])

    return re.sub(r"""\\(?P<escaped>["\\$`nt])|\$(?P<name>\{\w+\}|\w+)""", meaning, value)


def resolve(
    section: str, declared: Declared, asked_by_user: Collection[str], dormant_clouds: Collection[str] = ()
) -> dict[str, str]:
    """A name without a value takes the controller's."""
    resolved = {}
    for name, given in declared.items():
        # What was meant for a name can be the secret itself.
        shown = printable(name) if section == "env" or (name.isupper() and NAME.fullmatch(name)) else "an entry"
        if not NAME.fullmatch(name):
            raise invalid(f"job_{section}: {shown} is not a variable's name", "Use letters, digits and underscores.")
        if given is None and name not in asked_by_user and credentials.is_cloud_variable(name, dormant_clouds):
            next_step = f"If the nodes should have it, name it in job_{section}."
            raise invalid(f"the task asks for {name}, which may be a cloud credential", next_step)
        value = os.environ.get(name) or None if given is None else given
        if value is None:
            raise invalid(f"{shown} has no value", f"Export it, or give it in job_{section}.")
        if "\0" in value or len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
            raise invalid(f"{shown} is too long for a variable, or holds a NUL", "Send it as a file.")
        resolved[name] = value
    return resolved


def substitute(text: str, variables: Mapping[str, str]) -> str:
    """$NAME and ${NAME}, as SkyPilot fills them into paths."""
    return re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda match: variables.get(match[1] or match[2], match[0]), text)


def fill(value: Any, variables: Mapping[str, str]) -> Any:
    """`substitute`, in all keys and values."""
    if isinstance(value, dict):
        return {fill(key, variables): fill(one, variables) for key, one in value.items()}
    if isinstance(value, list):
        return [fill(one, variables) for one in value]
    return substitute(value, variables) if isinstance(value, str) and "$" in value else value


def of_rank(
    job_id: str, node: Mapping[str, Any], addresses: list[str], host: Mapping[str, Any], *, torchrun: bool
) -> dict[str, str]:
    """`node` is what job_prepare found, and `host` the host's gpufleet_ variables."""
    rank, count, gpus, ips = node["rank"], len(addresses), node["gpus"], "\n".join(addresses)
    place = {part: values.text(host.get(part)) for part in ("cloud", "region", "zone")}
    # To a script that torchrun has not started, the job looks like one process on each node.
    of_torchrun = {
        "RANK": rank,
        "LOCAL_RANK": 0,
        "LOCAL_WORLD_SIZE": 1,
        "GROUP_RANK": rank,
        "NODE_RANK": rank,
        "WORLD_SIZE": count,
        "NNODES": count,
        "NPROC_PER_NODE": gpus or 1,
        "MASTER_ADDR": addresses[0],
    }
    variables = {
        **(of_torchrun if torchrun else {}),
        "PYTHONUNBUFFERED": 1,
        "GPUFLEET_JOB_ID": job_id,
        "GPUFLEET_JOB_ATTEMPT": node.get("attempt", 1),
        "SKYPILOT_NUM_NODES": count,
        **{f"SKYPILOT_{phase}NODE_RANK": rank for phase in ("", "SETUP_")},
        **{f"SKYPILOT_{phase}NODE_IPS": ips for phase in ("", "SETUP_")},
        **{f"SKYPILOT_{phase}NUM_GPUS_PER_NODE": gpus for phase in ("", "SETUP_")},
        "SKYPILOT_CLUSTER_INFO": json.dumps({"cluster_name": host.get("cluster"), **place}),
        "SKYPILOT_USER": _user(),
        "SKYPILOT_TASK_ID": job_id,
        "SKYPILOT_INTERNAL_JOB_ID": zlib.crc32(job_id.encode()) >> 1,
    }
    if node["interface"]:
        # Without the equals sign NCCL takes the name as a prefix, and bond0 would match bond0.100.
        variables.update(NCCL_SOCKET_IFNAME=f"={node['interface']}", GLOO_SOCKET_IFNAME=node["interface"])
    return {name: str(value) for name, value in variables.items()}


def _user() -> str:
    with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return "unknown"
