"""The vCPU quotas of EC2, which for GPUs often start at 0."""

from __future__ import annotations

import re

from ...base.errors import FleetError, Kind
from ...driver import Finding, Order
from ...model.cluster import Offer
from .api_errors import CLOUD
from .client import Client

# By the letters that start a type's name: the quota's own word for them, and its codes on demand and for spot.
_QUOTAS = {
    "p": ("P", "L-417A185B", "L-7212CCBC"),
    "g|gr|vt": ("G and VT", "L-DB2E81BA", "L-3819A6DF"),
    "[acdhimrtz]": ("Standard", "L-1216C47A", "L-34B43A08"),
}
VCPU_CODES = ("VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "InstanceLimitExceeded")


def _quota(offer: Offer) -> tuple[str, str] | None:
    """Its name and its code."""
    for letters, (family, on_demand, spot) in _QUOTAS.items():
        if re.match(f"({letters})[0-9]", offer.hardware.instance_type):
            if offer.hardware.spot:
                return f"All {family} Spot Instance Requests", spot
            return f"Running On-Demand {family} instances", on_demand
    return None


def _vcpus(order: Order) -> float:
    return (order.offer.hardware.cpus or 0) * (order.request.count or len(order.ranks))


def explained(error: FleetError, order: Order) -> FleetError:
    if not (quota := _quota(order.offer)):
        return error
    return error.reworded(
        f"the quota '{quota[0]}' ({quota[1]}) is too low: {error.problem}", _how_to_ask(order, quota[1])
    )


def _how_to_ask(order: Order, code: str) -> str:
    return (
        f"Run 'aws service-quotas request-service-quota-increase --region {order.offer.place.region} "
        f"--service-code ec2 --quota-code {code} --desired-value {_vcpus(order):g}', or more if other nodes run there."
    )


def audit(client: Client, order: Order) -> list[Finding]:
    """Reserved nodes were counted when they were reserved. A quota that cannot be read is no finding."""
    quota, region = _quota(order.offer), str(order.offer.place.region)
    if not quota or order.offer.reserved >= len(order.ranks):
        return []
    asked = {"ServiceCode": "ec2", "QuotaCode": quota[1]}
    try:
        limit = client.ask(
            "servicequotas",
            region,
            "read a quota",
            "GetServiceQuota",
            asked,
            lambda reply: float(reply["Quota"]["Value"]),
        )
    except FleetError:
        return []
    problem = (
        f"the quota '{quota[0]}' ({quota[1]}) is {limit:g} vCPUs in {region}, and the cluster needs {_vcpus(order):g}"
    )
    error = FleetError(Kind.QUOTA, problem, _how_to_ask(order, quota[1]), cloud=CLOUD)
    return [Finding(error, blocks=True)] * (limit < _vcpus(order))
