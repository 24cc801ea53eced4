"""What is free in an availability domain: by OCI's capacity reports, or in the user's reservations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...base.errors import FleetError
from ...http import replies
from ...http.replies import Row
from .api_errors import is_hidden
from .client import Client, at

SHAPES_TO_A_REPORT = 10


@dataclass(frozen=True)
class Reserved:
    reservation_id: str
    domain: str
    shape: str
    size: Row
    free: int

    def fits(self, domain: str, shape: str, size: Row | None) -> bool:
        """`size` is that of a flexible shape."""
        is_same_size = all(self.size.get(name) in (None, value) for name, value in (size or {}).items())
        return (self.domain, self.shape) == (domain, shape) and is_same_size


def read_stock(
    client: Client, region: str, domain: str, sizes: Mapping[str, Row | None], warn: Callable[[str], None]
) -> dict[str, int | None]:
    """Free hosts by shape. None, or no entry, where OCI does not say."""
    asked = [
        {"instanceShape": shape} | ({"instanceShapeConfig": size} if size else {}) for shape, size in sizes.items()
    ]
    stock: dict[str, int | None] = {}
    for start in range(0, len(asked), SHAPES_TO_A_REPORT):
        body = {
            "compartmentId": client.principal.tenancy(),
            "availabilityDomain": domain,
            "shapeAvailabilities": asked[start : start + SHAPES_TO_A_REPORT],
        }
        try:
            stock |= client.ask(region, "read the stock", "/computeCapacityReports", body, _counts)
        except FleetError as error:
            # The report takes a permission that many users lack, and the launch itself will tell.
            if not is_hidden(error):
                warn(f"oci: the stock in {region} is unknown.")
            break
    return stock


def _counts(report: Any) -> dict[str, int | None]:
    def count(row: Row) -> int | None:
        if row.get("availabilityStatus") == "OUT_OF_HOST_CAPACITY":
            return 0
        return int(replies.number(row.get("availableCount")) or 0) or None

    return {str(row["instanceShape"]): count(row) for row in replies.rows(report["shapeAvailabilities"])}


def read_reservations(client: Client, region: str, wanted: Sequence[str]) -> list[Reserved]:
    """`wanted` are OCIDs, or names in the compartment."""
    ids = [one for one in wanted if one.startswith("ocid1.")]
    if names := set(wanted) - set(ids):
        listed = client.ours(region, "capacity reservations", "/computeCapacityReservations")
        ids += [row["id"] for row in listed if row.get("displayName") in names]
    found = (client.find(region, "a capacity reservation", at("computeCapacityReservations", one)) for one in ids)
    return [
        Reserved(
            row["id"],
            str(row.get("availabilityDomain")),
            str(config.get("instanceShape")),
            replies.as_dict(config.get("instanceShapeConfig")),
            int((replies.number(config.get("reservedCount")) or 0) - (replies.number(config.get("usedCount")) or 0)),
        )
        for row in found
        if row and row.get("lifecycleState") in ("ACTIVE", "UPDATING")
        for config in replies.as_dicts(row.get("instanceReservationConfigs"))
    ]
