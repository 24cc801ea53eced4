"""Clusters as inventory hosts. The inventory plugin and the cluster role both use this, so they always agree."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.spec import settings, ssh_keys
from .. import compat

OPTIONS = ("address", "hostname_suffix", "ssh_jump_host", "ssh_private_key_file", "ssh_user")
MAX_TRIES = 6
_JUMP = r"(?:([A-Za-z0-9_][\w.-]*)@)?([A-Za-z0-9][\w.-]*|\[[0-9A-Fa-f:]+\])(?::([0-9]{1,5}))?"
_NODE_FIELDS = (
    "id",
    "rank",
    "role",
    "state",
    "public_ip",
    "private_ip",
    "instance_type",
    "accelerator",
    "accelerator_count",
    "spot",
)


@dataclass(frozen=True)
class Access:
    """How the controller reaches nodes, and what it calls them."""

    address: str
    suffix_with_cloud: bool
    jump_host: str | None
    private_key_file: str | None
    user: str | None
    known_hosts_file: str

    @cached_property
    def offers_one_key(self) -> bool:
        """ssh tries the agent's keys before a file's, and sshd hangs up after six tries.

        Ansible's own key may be meant for other hosts, so it shuts the agent out only where it would never get a turn.
        """
        return bool(self.private_key_file or (compat.private_key_file() and self._is_agent_crowded))

    @cached_property
    def _is_agent_crowded(self) -> bool:
        return len(ssh_keys.agent_lines()) >= MAX_TRIES

    @classmethod
    def parse(cls, options: Json) -> Access:
        given = {name: values.text(options.get(name)) for name in OPTIONS}
        jump_host, key_file, user = given["ssh_jump_host"], given["ssh_private_key_file"], given["ssh_user"]
        if jump_host and not re.fullmatch(f"{_JUMP}(,{_JUMP})*", jump_host):
            raise invalid(f"ssh_jump_host: '{printable(jump_host)}' is not [user@]host[:port]")
        if key_file and "PRIVATE KEY" in key_file:
            raise invalid("ssh_private_key_file takes the key's path, not its text")
        return cls(
            values.choice("address", given["address"] or "auto", ("auto", "public", "private")),
            values.choice("hostname_suffix", given["hostname_suffix"] or "none", ("none", "cloud")) == "cloud",
            jump_host,
            key_file and os.path.expanduser(key_file),
            user and values.login_name("ssh_user", user),
            os.path.expanduser(settings.setting({}, "known_hosts_file") or "~/.ssh/gpufleet_known_hosts"),
        )

    def ssh_options(self, node_id: str) -> str:
        """Trust follows the node's id: a recycled address is a new host, and a changed key is refused."""
        options = [
            f"HostKeyAlias={node_id}",
            f"UserKnownHostsFile={_ssh_path(self.known_hosts_file)}",
            "StrictHostKeyChecking=accept-new",
            "CheckHostIP=no",
            "ServerAliveInterval=30",
            *(["IdentitiesOnly=yes"] if self.offers_one_key else []),
            *self._through(self.jump_host.split(",") if self.jump_host else []),
        ]
        return " ".join(f"-o {shlex.quote(option)}" for option in options)

    def _through(self, hops: Sequence[str]) -> list[str]:
        """A ProxyCommand, because ProxyJump hands none of the command line's options to the jump."""
        if not hops:
            return []
        ((user, host, port),) = re.findall(_JUMP, hops[-1])
        key_file = self.private_key_file or compat.private_key_file()
        options = [
            # ssh trusts both files, and adds a new host to the first.
            f"UserKnownHostsFile={_ssh_path(self.known_hosts_file)} ~/.ssh/known_hosts",
            "StrictHostKeyChecking=accept-new",
            "PasswordAuthentication=no",
            *([f"IdentityFile={_ssh_path(key_file)}"] if key_file else []),
            *(["IdentitiesOnly=yes"] if key_file and self._is_agent_crowded else []),
            *([f"User={user}"] if user else []),
            *([f"Port={port}"] if port else []),
            *self._through(hops[:-1]),
        ]
        command = shlex.join(["ssh", *(word for option in options for word in ("-o", option))])
        return [f"ProxyCommand={command.replace('%', '%%')} -W '[%h]:%p' {host.strip('[]')}"]


def _ssh_path(path: str) -> str:
    escaped = path.replace("%", "%%")
    return f'"{escaped}"' if re.search(r"[\s']", path) else escaped


@dataclass(frozen=True)
class InventoryHost:
    name: str
    groups: list[str]
    variables: dict[str, Any]
    not_ready: str | None  # The reason.


def inventory_hosts(clusters: Sequence[Json], access: Access) -> list[InventoryHost]:
    hosts: dict[str, InventoryHost] = {}
    for cluster in clusters:
        # A node on its way out gives up its name to its replacement.
        staying = {node["rank"] for node in cluster["nodes"] if node["state"] != "terminating"}
        for node in cluster["nodes"]:
            if node["state"] == "terminating" and node["rank"] in staying:
                continue
            host = _host(cluster, node, access)
            other = hosts.setdefault(host.name, host)
            if other.variables["gpufleet_state"] == "terminating":
                hosts[host.name] = host
            elif other is not host and node["state"] != "terminating":
                ids = f"{other.variables['gpufleet_id']} and {node['id']}"
                next_step = "Remove one, or set hostname_suffix: cloud if they are on different clouds."
                raise FleetError(Kind.CONFLICT, f"the nodes {ids} would both be called {host.name}", next_step)
    # ssh creates the file, but not its folder.
    with contextlib.suppress(OSError):
        Path(access.known_hosts_file).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return list(hosts.values())


def group_name(prefix: str, name: str) -> str:
    return f"{prefix}_{re.sub(r'[^a-z0-9]', '_', name.lower())}"


def _host(cluster: Json, node: Json, access: Access) -> InventoryHost:
    suffix = f".{cluster['cloud']}" if access.suffix_with_cloud else ""
    address, port = _address(node, access)
    user = access.user or node["ssh_user"]
    not_ready = None
    if node["state"] != "running":
        not_ready = node["state"]
    elif not (address and port and user):
        not_ready = f"no {'usable' if access.address == 'auto' else access.address} address"

    groups = ["gpufleet", group_name("cluster", cluster["name"]), group_name("cloud", cluster["cloud"])]
    groups.append("not_ready" if not_ready else node["role"])
    if node["accelerator"]:
        groups.append(group_name("gpu", node["accelerator"]))
    variables = {
        # Without an address Ansible would look the host's name up, and might find somebody else's machine.
        "ansible_host": address if address and node["state"] == "running" else "not-ready.invalid",
        "ansible_port": port or 22,
        "ansible_user": user,
        "ansible_ssh_common_args": access.ssh_options(node["id"]),
        "ansible_ssh_host_key_checking": True,
        **({"ansible_ssh_private_key_file": access.private_key_file} if access.private_key_file else {}),
        "gpufleet_cluster": cluster["name"],
        **{f"gpufleet_{field}": cluster[field] for field in ("cloud", "region", "zone", "expires_at")},
        **{f"gpufleet_{field}": node[field] for field in _NODE_FIELDS},
        "gpufleet_network_tier": node.get("network_tier"),
        "gpufleet_volumes": node.get("volumes", []),
        "gpufleet_owner": cluster.get("owner"),
        "gpufleet_labels": cluster.get("labels", {}),
        "gpufleet_head": f"{cluster['name']}-head{suffix}",
        "gpufleet_managed_by": cluster.get("managed_by", "gpufleet"),
    }
    if access.jump_host:
        # Ansible shares connections by address, and nodes behind two jump hosts can have the same one.
        digest = hashlib.sha256(str(node["id"]).encode()).hexdigest()[:10]
        variables["ansible_control_path"] = f"%(directory)s/{digest}-%%r"
    return InventoryHost(node["name"] + suffix, groups, variables, not_ready)


def _address(node: Json, access: Access) -> tuple[str | None, int | None]:
    private = node["private_ip"], node["private_ssh_port"]
    is_public = node["ssh_host"] and (node["public_ip"] or node["ssh_host"] != node["private_ip"])
    public = (node["ssh_host"], node["ssh_port"]) if is_public else (None, None)
    if access.address != "auto":
        return private if access.address == "private" else public
    return private if private[0] and (access.jump_host or not public[0]) else public
