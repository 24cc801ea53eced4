"""What can be had, and at what price: types, zones, stock, quotas and reservations."""

from __future__ import annotations

import json

from ..base import timestamp
from ..server import ApiError
from . import wire
from .account import Account, Thing
from .catalogue import REGIONS, SPOT_SHARE, TYPES, InstanceType
from .wire import Actions, Call, Json, bad_combination, refuse

QUOTA_CODES = {
    "L-417A185B": ("p", False),
    "L-7212CCBC": ("p", True),
    "L-DB2E81BA": ("g", False),
    "L-3819A6DF": ("g", True),
    "L-1216C47A": ("standard", False),
    "L-34B43A08": ("standard", True),
}
PRICING_REGIONS = ("us-east-1", "eu-central-1", "ap-south-1")


def out_of_stock(name: str) -> ApiError:
    return refuse(
        "InsufficientInstanceCapacity", f"We currently do not have sufficient {name} capacity in the zone.", 500
    )


class Capacity:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.quotas = dict.fromkeys(QUOTA_CODES.values(), 1_000_000)  # vCPUs in each region.

    def actions(self) -> Actions:
        return {
            "DescribeInstanceTypes": self._types,
            "DescribeInstanceTypeOfferings": self._offerings,
            "DescribeSpotPriceHistory": self._spot_prices,
            "DescribeCapacityReservations": self._reservations,
        }

    def _types(self, call: Call) -> Json:
        views = wire.filtered(call, (kind.view() for kind in TYPES.values()), instance_type="instanceType")
        return self._account.paged(call, "instanceTypeSet", views, 100)

    def _offerings(self, call: Call) -> Json:
        level = call.fields.get("LocationType", "region")
        views = (
            {"instanceType": name, "locationType": level, "location": place}
            for name, kind in TYPES.items()
            for place in (kind.zones(call.region) if level == "availability-zone" else [call.region])
        )
        return self._account.paged(
            call, "instanceTypeOfferingSet", wire.filtered(call, views, instance_type="instanceType")
        )

    def _spot_prices(self, call: Call) -> Json:
        """Each zone has the price in force, and a higher one from before. Later zones cost more."""
        rows = [
            {
                "instanceType": name,
                "availabilityZone": zone,
                "productDescription": "Linux/UNIX",
                "spotPrice": f"{(kind.dollars or 0) * (SPOT_SHARE + number / 20) * factor:.6f}",
                "timestamp": timestamp(self._account.now() - age),
            }
            for name, kind in TYPES.items()
            if kind.dollars and name in call.fields.get("InstanceType", [name])
            for number, zone in enumerate(kind.zones(call.region))
            for factor, age in ((1, 60), (1.5, 7200))
        ]
        return self._account.paged(call, "spotPriceHistorySet", rows)

    def products(self, call: Call) -> Json:
        if call.region not in PRICING_REGIONS or call.fields.get("ServiceCode") != "AmazonEC2":
            raise refuse("InvalidParameterException", "Unknown service, or no price list here.", service="pricing")
        asked = {one["Field"]: one["Value"] for one in call.fields.get("Filters", ())}
        rows = [
            json.dumps({"product": {"attributes": attributes}, "terms": {"OnDemand": {"A.B": _term(price)}}})
            for kind in TYPES.values()
            if asked.get("instanceType", kind.name) == kind.name
            for attributes, price in _products_of(kind)
            if asked.items() <= attributes.items()
        ]
        start = int(call.fields.get("NextToken", 0))
        end = start + min(100, call.fields.get("MaxResults", 100), self._account.page_size * 10)
        return {"FormatVersion": "aws_v1", "PriceList": rows[start:end]} | (
            {"NextToken": str(end)} if rows[end:] else {}
        )

    def quota(self, call: Call) -> Json:
        if (code := call.fields.get("QuotaCode", "")) not in QUOTA_CODES:
            raise refuse("NoSuchResourceException", "There is no such quota.", service="servicequotas")
        return {"Quota": {"QuotaCode": code, "Value": float(self.quotas[QUOTA_CODES[code]])}}

    def reserve(self, zone: str, name: str, count: int, **differences: object) -> Thing:
        view = {
            "instanceType": name,
            "availabilityZone": zone,
            "instancePlatform": "Linux/UNIX",
            "totalInstanceCount": count,
            "state": "active",
            "tenancy": "default",
            "instanceMatchCriteria": "targeted",
            "reservationType": "default",
        }
        return self._account.add("cr", zone[:-1], "capacityReservationId", view | differences)

    def _free(self, reservation: Thing) -> int:
        used = sum(record.order["reservation"] == reservation.id for record in self._account.billing())
        return int(reservation.view["totalInstanceCount"]) - used if reservation.view["state"] == "active" else 0

    def _reservations(self, call: Call) -> Json:
        views = (
            one.shown | {"availableInstanceCount": self._free(one)} for one in self._account.visible("cr", call.region)
        )
        return self._account.paged(
            call,
            "capacityReservationSet",
            wire.filtered(call, views, instance_platform="instancePlatform", state="state"),
        )

    def claim(self, call: Call, kind: InstanceType, zone: str, market: str | None, count: int) -> str | None:
        """Raises unless all fit. Gives the reservation that they come from."""
        wanted = {
            "instanceType": kind.name,
            "availabilityZone": zone,
            "tenancy": call.fields.get("Placement", {}).get("Tenancy", "default"),
        }
        wanted["reservationType"] = "capacity-block" if market == "capacity-block" else "default"
        if target := call.fields.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget"):
            reservation = self._account.find(call, "cr", target["CapacityReservationId"])
            if market == "spot" or not wanted.items() <= reservation.view.items():
                raise bad_combination("The launch does not match the Capacity Reservation's attributes or market type.")
            if self._free(reservation) < count:
                raise refuse(
                    "ReservationCapacityExceeded", "The requested reservation does not have sufficient capacity."
                )
            return reservation.id
        if market == "capacity-block":
            raise bad_combination("The market type capacity-block needs a Capacity Reservation's id.")
        for one in () if market else self._account.every("cr", call.region):
            if (wanted | {"instanceMatchCriteria": "open"}).items() <= one.view.items() and self._free(one) >= count:
                return one.id
        self._check_quota(call.region, kind, market == "spot", count)
        if self._account.free_gpus(f"{zone}/{kind.name}") < count * kind.weight:
            raise out_of_stock(kind.name)
        return None

    def _check_quota(self, region: str, kind: InstanceType, is_spot: bool, count: int) -> None:
        peers = (
            one.order for one in self._account.billing() if one.order["region"] == region and one.status != "stopped"
        )
        others = (TYPES[order["type"]] for order in peers if (order["market"] == "spot") == is_spot)
        used, limit = (
            sum(one.vcpus for one in others if one.quota_family == kind.quota_family),
            self.quotas[kind.quota_family, is_spot],
        )
        if used + count * kind.vcpus > limit:
            if is_spot:
                raise refuse("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded")
            raise refuse(
                "VcpuLimitExceeded",
                f"You have requested more vCPU capacity than your current vCPU limit of {limit} allows.",
            )


def _products_of(kind: InstanceType) -> list[tuple[Json, float]]:
    """Beside the plain Linux price come those that a careless filter would let in."""
    plain = {
        "operatingSystem": "Linux",
        "tenancy": "Shared",
        "preInstalledSw": "NA",
        "capacitystatus": "Used",
        "marketoption": "OnDemand",
    }
    variants = [
        ({}, 1),
        ({"operatingSystem": "Windows"}, 1.3),
        ({"tenancy": "Dedicated"}, 1.1),
        ({"marketoption": "CapacityBlock"}, 0),
    ]
    return [
        (plain | {"instanceType": kind.name, "regionCode": region} | difference, (kind.dollars or 0) * factor)
        for region in REGIONS
        for difference, factor in variants
        if kind.dollars or not factor
    ]


def _term(price: float) -> Json:
    return {"priceDimensions": {"A.B.C": {"unit": "Hrs", "pricePerUnit": {"USD": f"{price:.10f}"}}}}
