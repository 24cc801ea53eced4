"""What the user asked for, parsed and checked before any cloud is called."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..base import values
from ..base.errors import invalid, printable
from ..model import gpus, marks, volumes
from ..model.cluster import Hardware, Offer, Place
from ..model.volumes import DISK_TIERS, Volume
from . import ssh_keys

MAX_COUNT = 1000
# The states in which an option that picks nodes has a meaning. Ignoring one could delete more than was meant.
_ONLY_IN_STATES = {
    "replace": ("present",),
    "workers_only": ("stopped", "absent"),
    "only_launch": ("absent",),
    "only_expired": ("absent",),
    "delete_volumes": ("absent",),
}
MAX_ALTERNATIVES = 16


@dataclass(frozen=True)
class Request:
    """None means left out."""

    name: str = ""
    state: str = "present"
    count: int | None = None
    allow_shrink: bool = False
    allow_larger: bool = False
    keep_ports: bool = False
    workers_only: bool = False
    only_launch: str | None = None
    only_expired: bool = False
    delete_volumes: bool = False
    replace: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()
    accelerators: tuple[gpus.Accelerator, ...] = ()
    cpus: values.Amount | None = None
    memory: values.Amount | None = None
    instance_type: str | None = None
    spot: bool | None = None
    stoppable: bool = False
    check_python: bool = False
    image: str | None = None
    disk_size: values.Amount | None = None
    preferred_disk_size: int | None = None
    disk_tier: str | None = None
    network_tier: str | None = None
    volumes: tuple[Volume, ...] = ()
    ports: tuple[values.PortRange, ...] | None = None
    allowed_cidrs: tuple[str, ...] | None = None
    ssh_cidrs: tuple[str, ...] | None = None
    max_hourly_cost: float | None = None
    ttl: float | None = None
    expires_at: int | None = None
    ssh_public_keys: tuple[ssh_keys.PublicKey, ...] = ()
    ssh_user: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    owner: str | None = None
    default_owner: str | None = None
    max_owner_hourly_cost: float | None = None
    take_over: bool = False
    expect_account: Mapping[str, str] = field(default_factory=dict)
    wait_timeout: int | None = None
    wait_for_capacity: float | None = None
    alternatives: tuple[Mapping[str, Any], ...] = ()  # Each holds the fields in which it differs.
    ordered: bool = False
    inherited: Mapping[str, Any] = field(default_factory=dict)  # A driver's own notes, from its `inherit`.

    @property
    def variants(self) -> list[Request]:
        return [replace(self, alternatives=(), **fields) for fields in self.alternatives] or [self]

    @property
    def exact_disk_tier(self) -> str | None:
        """`best` is whatever a cloud has, and so rules none out."""
        return None if self.disk_tier == "best" else self.disk_tier

    def ports_beside(self, already_open: Iterable[values.PortRange]) -> tuple[values.PortRange, ...]:
        """The ports that are to be open."""
        kept = already_open if self.ports is None or self.keep_ports else ()
        return values.ports([*map(str, kept), *map(str, self.ports or ())])

    def fitted_to(self, hardware: Hardware) -> Request:
        """With allow_larger, the request as nodes of that size would have answered it."""
        if not self.allow_larger:
            return self
        accelerators = (replace(one, count=max(one.count, hardware.gpu_count)) for one in self.accelerators)
        amounts = {name: getattr(self, name) for name in ("cpus", "memory", "disk_size")}
        at_least = {name: amount and replace(amount, or_more=True) for name, amount in amounts.items()}
        return replace(self, accelerators=tuple(accelerators), disk_tier=self.exact_disk_tier, **at_least)

    def hardware_mismatch(self, hardware: Hardware) -> str | None:
        """The first option that this hardware does not satisfy."""
        if self.instance_type and self.instance_type.lower() != hardware.instance_type.lower():
            return f"instance_type {self.instance_type}"
        if self.accelerators and not any(one.matches(hardware.gpu, hardware.gpu_count) for one in self.accelerators):
            return f"accelerators {' or '.join(map(str, self.accelerators))}"
        for option, wanted, actual in (("cpus", self.cpus, hardware.cpus), ("memory", self.memory, hardware.memory)):
            if wanted and (actual is None or not wanted.with_cpus(hardware.cpus).matches(actual)):
                return f"{option} {wanted}"
        if self.spot not in (None, hardware.spot):
            return f"spot {str(self.spot).lower()}"
        return None

    def node_count(self, offer: Offer) -> int:
        """Without `count`, a launch is for one node, and a listing for whatever size the offer has."""
        return self.count or (offer.unit_size if offer.fixes_count or not self.name else None) or 1

    def exceeds_ceiling(self, hourly_cost: float) -> bool:
        return self.max_hourly_cost is not None and round(hourly_cost, 4) > self.max_hourly_cost


def parse_lifecycle(params: Mapping[str, Any], now: float) -> Request:
    """Options that describe new nodes are read for `present` alone: a bad one must never block a teardown."""
    name, state = values.cluster_name(params["name"]), params["state"]
    for option, states in _ONLY_IN_STATES.items():
        if params.get(option) and state not in states:
            raise invalid(f"{option} has no meaning with state {state}", f"It goes with {' or '.join(states)}.")
    if params.get("delete_volumes") and params.get("workers_only"):
        raise invalid("delete_volumes cannot go with workers_only", "Disks are deleted only with the whole cluster.")
    request = parse_spec(params, now) if state == "present" else Request()
    if state == "extended":
        request = parse_spec({option: params.get(option) for option in ("ttl", "expires_at")}, now)
        if not (request.ttl or request.expires_at):
            raise invalid("the new expiry is missing", "Give ttl, which counts from now, or expires_at.")
    parsers: dict[str, Callable[[Any], Any]] = {
        "allow_shrink": bool,
        "workers_only": bool,
        "only_expired": bool,
        "delete_volumes": bool,
        "owner": values.text,
        "take_over": bool,
        "replace": lambda value: tuple(values.items(value)),
        "ssh_user": partial(values.login_name, "ssh_user"),
        "expect_account": _expected_accounts,
        "wait_timeout": _wait_timeout,
    }
    only_launch = _launch_id(params.get("only_launch")) if state == "absent" else None
    return replace(request, name=name, state=state, only_launch=only_launch, **_parse_given(params, parsers))


def parse_spec(params: Mapping[str, Any], now: float) -> Request:
    """The options that describe the nodes wanted."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "count": lambda value: values.whole_number("count", value, 1, MAX_COUNT),
        "allowed_cidrs": partial(values.cidrs, "allowed_cidrs"),
        "ssh_cidrs": partial(values.cidrs, "ssh_cidrs"),
        "ttl": partial(values.duration, "ttl"),
        "wait_for_capacity": partial(values.duration_or_off, "wait_for_capacity"),
        "expires_at": lambda value: marks.storable_expiry(values.future_moment("expires_at", value, now)),
        "ssh_public_keys": ssh_keys.load,
        "owner": values.text,
        "default_owner": values.text,
        "max_owner_hourly_cost": partial(values.dollars, "max_owner_hourly_cost"),
        "allow_larger": bool,
        "keep_ports": bool,
        "preferred_disk_size": lambda value: math.ceil(values.size("preferred_disk_size", value).value),
        "stoppable": bool,
        "check_python": bool,
        "alternatives": _alternatives,
        "ordered": bool,
    }
    request = Request(**_parse_given(params, parsers), **_variable_fields(params))
    if request.ttl and request.expires_at:
        raise invalid("ttl and expires_at both set the expiry", "Give one of them.")
    return request


def parse_guards(params: Mapping[str, Any]) -> Request:
    """The options that every module which writes takes."""
    return Request(**_parse_given(params, {"expect_account": _expected_accounts, "wait_timeout": _wait_timeout}))


def _wait_timeout(value: object) -> int:
    return values.whole_number("wait_timeout", value, 1, 7 * 86400)


def _expected_accounts(value: Mapping[Any, Any]) -> dict[str, str]:
    return {str(cloud).strip().lower(): str(account).strip() for cloud, account in value.items()}


def _variable_parsers() -> dict[str, Callable[[Any], Any]]:
    """For the options in which alternatives may differ."""
    return {
        "accelerators": gpus.parse_accelerators,
        "cpus": values.cpus,
        "memory": values.memory,
        "instance_type": values.text,
        "spot": partial(values.boolean, "spot"),
        "image": _image,
        "disk_size": partial(values.size, "disk_size"),
        "disk_tier": lambda value: values.choice("disk_tier", value, DISK_TIERS),
        "network_tier": lambda value: values.choice("network_tier", value, ("standard", "best")),
        "volumes": volumes.parse,
        "ports": values.ports,
        "max_hourly_cost": partial(values.dollars, "max_hourly_cost"),
        "labels": parse_labels,
        "infra": lambda value: tuple(map(_place, values.items(value))),
    }


def _variable_fields(params: Mapping[str, Any]) -> dict[str, Any]:
    given = _parse_given(params, _variable_parsers())
    return {"places" if option == "infra" else option: value for option, value in given.items()}


def _alternatives(entries: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], ...]:
    if len(entries) > MAX_ALTERNATIVES:
        raise invalid(f"alternatives: {len(entries)} are too many", f"The limit is {MAX_ALTERNATIVES}.")
    known = _variable_parsers()
    if unknown := sorted({printable(option) for entry in entries for option in entry if option not in known}):
        raise invalid(f"alternatives: they cannot differ in {', '.join(unknown)}", f"They can in {', '.join(known)}.")
    return tuple(map(_variable_fields, entries))


def _parse_given(params: Mapping[str, Any], parsers: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
    return {name: parse(params[name]) for name, parse in parsers.items() if not values.is_blank(params.get(name))}


def _launch_id(value: object) -> str | None:
    if value is None:
        return None
    # Blank is not "left out" here: a teardown whose launch id went missing must not take the whole cluster.
    if not marks.LAUNCH_ID.fullmatch(str(value).strip()):
        raise invalid(f"only_launch: '{printable(value)}' is not a launch id", "Pass the launch_id of a result.")
    return str(value).strip()


def parse_labels(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise invalid("labels: they must be a mapping", "Write them like {team: vision}.")
    labels = {
        str(key).strip(): str(one).lower() if isinstance(one, bool) else values.text(one) or ""
        for key, one in value.items()
    }
    if taken := sorted(key for key in labels if key.lower().startswith(marks.LABEL_PREFIX)):
        raise invalid(f"labels: {printable(taken[0])} starts with {marks.LABEL_PREFIX}, which is kept for our marks")
    return labels


def _image(value: object) -> str:
    image = str(value).strip()
    if image.lower().startswith("docker:"):
        raise invalid("image: a container image cannot boot a node", "Name a machine image of the cloud.")
    return image


def _place(word: str) -> Place:
    cloud, *rest = (part.strip() for part in word.split("/"))
    if len(rest) > 2:
        raise invalid(f"infra: '{printable(word)}' is not cloud[/region[/zone]]")
    region, zone, *__ = (None if part in ("", "*") else part for part in (*rest, "", ""))
    return Place(cloud.lower(), region, zone)
