"""Capacity reservations and Capacity Blocks that the account holds. None is ever bought."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...base.errors import printable
from ...http import replies
from .client import Client
from .wire import text_at


@dataclass(frozen=True)
class Reservation:
    id: str
    instance_type: str | None
    zone: str | None
    state: str | None
    free: int
    tenancy: str | None
    is_block: bool
    is_open: bool  # Any launch that fits uses it unasked.
    ends: str | None


def read(client: Client, region: str) -> list[Reservation]:
    return [
        Reservation(
            row["capacityReservationId"],
            text_at(row, "instanceType"),
            text_at(row, "availabilityZone"),
            text_at(row, "state"),
            int(replies.number(row.get("availableInstanceCount")) or 0),
            text_at(row, "tenancy"),
            row.get("reservationType") == "capacity-block",
            row.get("instanceMatchCriteria") == "open" and row.get("tenancy") == "default",
            text_at(row, "endDate"),
        )
        for row in client.describe(region, "CapacityReservations", {"instance-platform": "Linux/UNIX"})
    ]


def why_none_fits(named: Sequence[str], held: Sequence[Reservation]) -> str:
    found = [f"{one.id} is {one.state}, for {one.instance_type} in {one.zone}" for one in held if one.id in named]
    return f"aws_capacity_reservation: {'; '.join(found) or f'the regions searched have no {printable(named[0])}'}"
