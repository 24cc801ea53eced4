"""Whether there is room for more machines: stock, quota and reservations."""

from __future__ import annotations

from ..base import Record
from . import catalogue
from .project import Project
from .wire import Failure, Json, last, region_of

PLENTY = 8000
ALL_REGIONS = "GPUS_ALL_REGIONS"


def stockout(zone: str) -> Failure:
    message = f"The zone '{zone}' does not have enough resources available to fulfill the request."
    return Failure("ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", 503, message)


def demand(zone: str, instance: Json) -> tuple[str, int]:
    """The pool that one VM draws on, and how much. Machines without GPUs count as one."""
    for card in instance.get("guestAccelerators", []):
        return f"{zone}/{last(card['acceleratorType'])}", card["acceleratorCount"]
    return f"{zone}/cpu", 1


class Capacity:
    def __init__(self, cloud: Project) -> None:
        self._cloud = cloud
        self.quotas: dict[str, int] = {}  # GPUs by `region/gpu type`, or under ALL_REGIONS. Plenty where left out.

    def first_stock(self) -> dict[str, int]:
        pools = [(one.gpu or "cpu", one.zones) for one in catalogue.MACHINE_TYPES.values()]
        pools += [(gpu, zones) for gpu, (zones, __) in catalogue.ATTACHABLE.items()]
        pools += [(f"tpu-{name}", catalogue.TPU_ZONES) for name in catalogue.TPU_TYPES]
        return {f"{zone}/{kind}": PLENTY for kind, zones in pools for zone in zones}

    def _active(self) -> list[Record]:
        idle = (self._cloud.gone, self._cloud.stopped, "SUSPENDED", "PREEMPTED")
        return [record for record in self._cloud.records.values() if record.status not in idle]

    def _usage(self, region: str | None, gpu: str | None) -> int:
        return sum(
            record.gpus
            for record in self._active()
            for zone, kind in [record.pool.split("/")]
            if kind != "cpu" and region in (None, region_of(zone)) and gpu in (None, kind)
        )

    def shortage(self, pool: str, amount: int) -> Failure | None:
        zone, kind = pool.split("/")
        region = region_of(zone)
        if kind != "cpu":
            limit = self.quotas.get(ALL_REGIONS, PLENTY)
            if self._usage(None, None) + amount > limit:
                return Failure("QUOTA_EXCEEDED", 403, f"Quota '{ALL_REGIONS}' exceeded.  Limit: {limit:.1f} globally.")
            limit, metric = self.quotas.get(f"{region}/{kind}", PLENTY), catalogue.QUOTA_METRICS.get(kind)
            if self._usage(region, kind) + amount > limit:
                message = f"Quota '{metric or 'GPUS_PER_GPU_FAMILY'}' exceeded.  Limit: {limit:.1f} in region {region}."
                return Failure("QUOTA_EXCEEDED", 403, message)
        taken = sum(one.gpus for one in self._active() if one.pool == pool and not one.order.get("reservation"))
        return stockout(zone) if taken + amount > self._cloud.stock.get(pool, 0) else None

    def quota_views(self, region: str) -> list[Json]:
        views = []
        for gpu, metric in catalogue.QUOTA_METRICS.items():
            limit = float(self.quotas.get(f"{region}/{gpu}", PLENTY))
            views.append({"metric": metric, "limit": limit, "usage": float(self._usage(region, gpu))})
            views.append({"metric": f"PREEMPTIBLE_{metric}", "limit": 0.0, "usage": 0.0})
        return views

    def reserve(self, name: str, zone: str, machine_type: str, count: int, **fields: object) -> None:
        """Give the project a reservation, as its administrator would."""
        built_in = catalogue.MACHINE_TYPES[machine_type]
        properties: Json = {"machineType": machine_type}
        if built_in.gpu:
            properties["guestAccelerators"] = [{"acceleratorType": built_in.gpu, "acceleratorCount": built_in.gpus}]
        details = {"count": str(count), "instanceProperties": properties}
        body = {"name": name, "status": "READY", "specificReservation": details, **fields}
        self._cloud.furniture.add(self._cloud.add(f"{self._cloud.root}/zones/{zone}/reservations", body))

    def _free(self, path: str) -> int:
        count = int(self._cloud.things[path]["specificReservation"]["count"])
        return count - sum(record.order.get("reservation") == path for record in self._active())

    def reservation_views(self) -> dict[str, Json]:
        views = {}
        for path, row in self._cloud.of_kind("reservations").items():
            details = row["specificReservation"]
            views[path] = row | {
                "specificReservation": details | {"inUseCount": str(int(details["count"]) - self._free(path))}
            }
        return views

    def place(self, zone: str, instance: Json, count: int) -> list[str | None] | Failure:
        """For each new VM, the reservation that it takes, if any."""
        affinity = instance.get("reservationAffinity", {})
        kind, model = affinity.get("consumeReservationType"), instance["scheduling"]["provisioningModel"]
        seats: list[str | None] = []
        for path, row in self._cloud.of_kind("reservations").items():
            fits = last(row["zone"]) == zone and model not in ("SPOT", "FLEX_START") and kind != "NO_RESERVATION"
            fits &= row["specificReservation"]["instanceProperties"]["machineType"] == last(instance["machineType"])
            fits &= (row.get("deploymentType") == "DENSE") == (model == "RESERVATION_BOUND")
            is_named = row["name"] in map(last, affinity.get("values", []))
            if fits and (is_named if row.get("specificReservationRequired") else kind != "SPECIFIC_RESERVATION"):
                seats += [path] * self._free(path)
        seats, rest = seats[:count], max(0, count - len(seats))
        if rest and kind == "SPECIFIC_RESERVATION":
            message = f"Specified reservations {affinity['values']} do not have sufficient resources."
            return Failure("INVALID_USAGE", 400, message)
        machine = catalogue.MACHINE_TYPES.get(last(instance["machineType"]))
        if rest and model == "STANDARD" and machine and not machine.is_on_demand:
            return Failure("INVALID_USAGE", 400, "This machine type is not sold on demand.")
        pool, each = demand(zone, instance)
        return (self.shortage(pool, each * rest) if rest else None) or seats + [None] * rest
