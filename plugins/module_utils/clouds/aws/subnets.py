"""The subnets that nodes may go in: the default VPC's, or those that are named."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...http import replies
from .client import Client
from .wire import text_at


@dataclass(frozen=True)
class Subnet:
    id: str
    vpc_id: str
    zone_id: str | None
    is_named: bool


def by_zone(client: Client, region: str, named: Sequence[str]) -> dict[str, Subnet]:
    """Local Zones have no default subnet, and so are used only by name."""
    rows = client.describe(region, "Subnets", {"subnet-id": named} if named else {"default-for-az": "true"})
    return {
        str(row.get("availabilityZone")): Subnet(
            row["subnetId"], str(row.get("vpcId")), text_at(row, "availabilityZoneId"), bool(named)
        )
        for row in sorted(rows, key=lambda row: replies.number(row.get("availableIpAddressCount")) or 0)
    }


def is_public(client: Client, region: str, subnet: Subnet) -> bool:
    """Whether its own route table, or else the VPC's main one, leads to an internet gateway."""
    tables = client.describe(region, "RouteTables", {"vpc-id": subnet.vpc_id})
    links = [(table, link) for table in tables for link in replies.as_dicts(table.get("associationSet"))]
    own = [table for table, link in links if link.get("subnetId") == subnet.id]
    main = [table for table, link in links if link.get("main") == "true"]
    return any(
        str(route.get("gatewayId")).startswith("igw-") and route.get("state") != "blackhole"
        for table in own or main
        for route in replies.as_dicts(table.get("routeSet"))
        if route.get("destinationCidrBlock")
    )
