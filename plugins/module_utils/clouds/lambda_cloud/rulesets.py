"""A cluster's firewall ruleset, with the mark in its name. The account's global rules are never written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from ...base.values import PortRange
from ...driver import Order, Step
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Resource, Unit
from ...spec import firewall
from ...spec.firewall import Rule
from ...spec.request import Request
from .client import Client
from .instances import place_of

KIND, PATH = "firewall ruleset", "/firewall-rulesets"


@dataclass(frozen=True)
class Ruleset:
    resource: Resource
    ours: list[Rule]
    theirs: list[Row]  # What the user has added, which stays.


def listed(client: Client, cluster: str | None) -> list[Ruleset]:
    found = filter(None, client.rows("list firewall rulesets", PATH, _read))
    return [one for one in found if cluster in (None, one.resource.mark.cluster)]


def _read(row: Row) -> Ruleset | None:
    cloud_id, mark = replies.identifier(row["id"]), marks.unpack(row.get("name"), with_rank=False)
    if mark is None:
        return None
    rules, created_at = replies.rows(row["rules"]), replies.as_timestamp(row.get("created"))
    theirs = [rule for rule in rules if rule.get("description") not in (firewall.SSH, firewall.PORTS)]
    resource = Resource(KIND, cloud_id, mark, place_of(row), created_at=created_at)
    return Ruleset(resource, [_read_rule(rule) for rule in rules if rule not in theirs], theirs)


def _read_rule(row: Row) -> Rule:
    ports = PortRange(*map(int, row["port_range"])) if row.get("port_range") else None
    return Rule(row["description"], str(row["protocol"]), str(row["source_network"]), ports)


def _body(rule: Rule) -> Row:
    ports = {"port_range": [rule.ports.first, rule.ports.last]} if rule.ports else {}
    return {"protocol": rule.protocol, **ports, "source_network": rule.cidr, "description": rule.purpose}


def for_order(client: Client, order: Order, units: Sequence[Unit], ruleset_ids: list[str]) -> list[Step]:
    """A ruleset can be attached only at launch, so even a cluster without ports gets one. It ends up in the list."""
    ruleset_ids += next((unit.details["rulesets"] for unit in units if unit.details.get("rulesets")), [])
    if ruleset_ids:
        return []
    name, place = marks.Mark(order.request.name, order.launch_id).packed(with_rank=False), order.offer.place

    def find() -> Ruleset | None:
        return next((one for one in listed(client, order.request.name) if one.resource.place == place), None)

    if left := find():
        ruleset_ids.append(left.resource.cloud_id)
        return _correction(client, left, firewall.wanted_rules(order.request))

    def create() -> None:
        body = {"name": name, "region": place.region, "rules": list(map(_body, firewall.wanted_rules(order.request)))}
        made = client.create_once("create the firewall ruleset", PATH, body, _read, find)
        ruleset_ids.extend([made.resource.cloud_id] if made else [])

    return [Step(f"create the firewall ruleset {name}", create)]


def corrections(client: Client, request: Request, units: Sequence[Unit]) -> list[Step]:
    if request.ports is None and request.allowed_cidrs is None and request.ssh_cidrs is None:
        return []
    in_use = {one for unit in units for one in unit.details.get("rulesets", ())}
    return [
        step
        for ruleset in listed(client, request.name)
        if ruleset.resource.cloud_id in in_use
        for step in _correction(client, ruleset, firewall.wanted_rules(request, ruleset.ours))
    ]


def _correction(client: Client, ruleset: Ruleset, wanted: list[Rule]) -> list[Step]:
    cloud_id, body = ruleset.resource.cloud_id, {"rules": [*ruleset.theirs, *map(_body, wanted)]}
    write = partial(client.send, "set the rules", "PATCH", path_of(cloud_id), body, lambda _: None)
    return [Step(f"set the rules of the firewall ruleset {cloud_id}", write)] * (set(wanted) != set(ruleset.ours))


def path_of(cloud_id: str) -> str:
    return f"{PATH}/{quote(cloud_id, safe='')}"
