"""A cluster's firewall rules, kept equal to what is asked. They also remember it, for runs that leave it out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...base import values
from ...base.errors import FleetError, Kind
from ...driver import Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place, Resource
from ...model.marks import Mark
from ...spec.request import Request
from . import fabric, names
from .client import Compute
from .names import CLOUD, path_of
from .operations import all_at_once

EVERYBODY = ("0.0.0.0/0",)
# An administrator's rule of the usual priority or higher still holds, either way. The default network's do not.
_ALLOW_PRIORITY, _DENY_PRIORITY = 1000, 1001
_COMPARED = ("allowed", "denied", "direction", "disabled", "priority", "sourceRanges", "sourceTags", "targetTags")
_FIELDS = ",".join((*_COMPARED, "description", "network", "creationTimestamp"))
_ALL = [{"IPProtocol": "all"}]


@dataclass(frozen=True)
class Site:
    """Where a cluster's rules go."""

    mark: Mark
    network: str | None  # None where the user keeps the rules of the nodes' own network.
    nics: Sequence[fabric.Nic]
    is_new: bool  # What an earlier cluster of this name left open then counts for nothing.


def _rules_in(compute: Compute, root: str) -> list[Row]:
    return compute.rows("list firewall rules", f"{root}/global/firewalls", _FIELDS)


def steps(compute: Compute, request: Request, site: Site) -> list[Step]:
    networks = [*filter(None, [site.network]), *(nic.network for nic in site.nics)]
    roots = dict.fromkeys(network.rsplit("/", 3)[0] for network in networks)
    present = {row["path"]: row for root in roots for row in _rules_in(compute, root)}
    wanted = _node_rules(compute.project, request, site, site.network, present) if site.network else {}
    for nic in site.nics:
        if nic.rule:
            rule = {"network": nic.network, "allowed": _ALL, "sourceRanges": list(fabric.ADDRESS_BLOCKS)}
            wanted[f"{compute.root}/global/firewalls/{nic.rule}"] = rule
    changes = {}
    for path, body in wanted.items():
        if change := _change(compute, site.mark, path, body, present.get(path)):
            changes[names.last(path)] = change
    has_lost_ssh = not site.is_new and any(path.endswith("-ssh") and path not in present for path in wanted)
    warning = "The cluster's SSH rule was missing. It is open to everybody again, until ssh_cidrs says otherwise."
    step = Step(
        f"set the firewall rules {', '.join(changes)}",
        partial(all_at_once, changes.values()),
        warning if has_lost_ssh and request.ssh_cidrs is None else None,
    )
    return [step] if changes else []


def _change(compute: Compute, mark: Mark, path: str, wanted: Row | None, actual: Row | None) -> partial[Any] | None:
    collection, name = path.rsplit("/", 1)
    action = f"set the firewall rule {name}"
    if actual and not names.described_mark(actual, compute.project):
        problem = f"could not {action}: one of that name exists and lacks our mark"
        raise FleetError(Kind.CONFLICT, problem, "Delete it, or choose another name.", cloud=CLOUD)
    if wanted is None:
        return partial(compute.change, action, "DELETE", path) if actual else None
    body = {"name": name, "direction": "INGRESS", "priority": _ALLOW_PRIORITY, **wanted}
    if actual is None:
        return partial(
            compute.ensure, action, collection, body | {"description": names.description(mark, compute.project)}
        )
    if all(_plain(body.get(field)) == _plain(actual.get(field)) for field in _COMPARED):
        return None
    return partial(compute.write, action, "PUT", path, body | {"description": actual["description"]})


def _plain(value: object) -> object:
    """GCP keeps no order, and leaves out what is empty or false."""
    if isinstance(value, list):
        return sorted(str(_plain(item)) for item in value) or None
    if isinstance(value, dict):
        return sorted((key, _plain(item)) for key, item in value.items() if item)
    return value or None


def _node_rules(
    project: str, request: Request, site: Site, network: str, present: Mapping[str, Row]
) -> dict[str, Row | None]:
    tag = names.cluster_tag(request.name, project)
    stem = _stem(project, request.name, network)
    old_ssh, old_ports = (None if site.is_new else present.get(f"{stem}-{role}") for role in ("ssh", "ports"))
    ports = request.ports_beside(_open_ports(old_ports))
    visitors = _sources(request.allowed_cidrs, old_ports)

    def rule(ranges: Sequence[str], **fields: object) -> Row:
        # A rule without sources would admit everybody, so one for nobody names the peers.
        sources = {"sourceRanges": list(ranges)} if ranges else {"sourceTags": [tag]}
        return {"network": network, "targetTags": [tag], **sources, **fields}

    opened = [{"IPProtocol": protocol, "ports": list(map(str, ports))} for protocol in ("tcp", "udp")]
    idle = None if visitors == EVERYBODY else rule(visitors, allowed=[{"IPProtocol": "icmp"}], disabled=True)
    return {
        f"{stem}-ssh": rule(_sources(request.ssh_cidrs, old_ssh), allowed=[{"IPProtocol": "tcp", "ports": ["22"]}]),
        f"{stem}-peers": rule((), allowed=_ALL),
        f"{stem}-ports": rule(visitors, allowed=opened) if ports else idle,
        f"{stem}-deny": rule(EVERYBODY, denied=_ALL, priority=_DENY_PRIORITY),
    }


def _stem(project: str, cluster: str, network: str) -> str:
    return f"{network.rsplit('/', 2)[0]}/firewalls/{cluster}-{names.digest(project, network)}"


def open_ports(compute: Compute, site: Site) -> tuple[values.PortRange, ...] | None:
    if not site.network:
        return None
    path = f"{_stem(compute.project, site.mark.cluster, site.network)}-ports"
    return _open_ports(compute.find("read the firewall rule", path, "allowed"))


def _sources(asked: tuple[str, ...] | None, rule: Row | None) -> tuple[str, ...]:
    """Nodes have no IPv6 address, and a rule cannot mix the families."""
    if asked is not None:
        return tuple(cidr for cidr in asked if ":" not in cidr)
    return EVERYBODY if rule is None else tuple(rule.get("sourceRanges", ()))


def _open_ports(rule: Row | None) -> tuple[values.PortRange, ...]:
    allowed = replies.as_dicts(rule.get("allowed")) if rule else []
    return values.ports([port for one in allowed for port in one.get("ports", [])])


def own_rules(compute: Compute) -> list[Row]:
    return _rules_in(compute, compute.root)


def host_rules(compute: Compute) -> list[Row]:
    """Those of the shared VPC's host project, if there is one."""
    host = compute.get("look up the shared VPC", f"{compute.root}/getXpnHost", "", replies.as_dict).get("name")
    try:
        return _rules_in(compute, f"projects/{host}") if host else []
    except FleetError as error:
        if error.kind is not Kind.AUTH:
            raise
        compute.session.warn(f"rules in the shared VPC's host project were not looked for: {error.problem}.")
        return []


def resources(project: str, rules: Sequence[Row], networks: Sequence[Resource]) -> list[Resource]:
    """Ours, and any others on our networks, which some organisations add by policy."""
    owners = {network.cloud_id: network.mark for network in networks}
    return [
        Resource(
            "firewall rule",
            row["path"],
            mark,
            Place(CLOUD),
            is_reusable=path_of(row.get("network")) not in owners,
            created_at=replies.as_timestamp(row.get("creationTimestamp")),
        )
        for row in rules
        if (mark := owners.get(path_of(row.get("network"))) or names.described_mark(row, project))
    ]
