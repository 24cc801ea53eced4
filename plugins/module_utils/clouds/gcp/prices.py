"""List prices from the Cloud Billing catalogue, which names its rows only in words."""

from __future__ import annotations

import re
from typing import Any

from ...base.cache import Cached
from ...base.errors import FleetError
from ...http import paging, replies
from ...http.replies import Row
from .disk_types import local_ssd_gib
from .machines import Shape
from .names import CLOUD
from .session import Session

Rates = dict[str, float]  # Dollars an hour, by `region tier item`.

HOURS_A_MONTH = 730
_COMPUTE_SERVICE, _TPU_SERVICE = "6F81-5844-456A", "E000-3F24-B8AA"
_FIELDS = "nextPageToken,skus(description,category/usageType,serviceRegions,pricingInfo/pricingExpression/tieredRates)"
_SPOT_WORDS = re.compile(r"^(Spot )?Preemptible | attached to (Spot )?Preemptible VMs")
# Patterns match from the start, which keeps out the rows for sole tenancy, commitments, reservations and DWS.
_HOST = re.compile(
    r"([A-Z][0-9][A-Za-z]*)(?: Predefined| AMD| Arm| Memory-optimized)? Instance (Core|Ram|Local SSD) running in "
)
_ITEMS = {
    re.compile(pattern): item
    for pattern, item in {
        r"Compute optimized (Instance )?Core running in ": "core:c2",
        r"Compute optimized (Instance )?Ram running in ": "ram:c2",
        r"Memory-optimized Instance Core running in ": "core:m1",
        r"Memory-optimized Instance Ram running in ": "ram:m1",
        r"SSD backed Local Storage( (running )?in |$)": "ssd",
        **{rf"Nvidia Tesla {gpu.upper()} GPU running": f"nvidia-tesla-{gpu}" for gpu in ("t4", "p4", "p100", "v100")},
        r"Nvidia L4 GPU running": "nvidia-l4",
        r"Nvidia Tesla A100 GPU running": "nvidia-tesla-a100",
        r"Nvidia (Tesla )?A100 80GB GPU running": "nvidia-a100-80gb",
        r"Nvidia H100 80GB GPU running": "nvidia-h100-80gb",
        r"Nvidia H100 (80GB (Plus|Mega)|Mega 80GB) GPU running": "nvidia-h100-mega-80gb",
        r"(Nvidia )?H200 141GB GPU running": "nvidia-h200-141gb",
        r"A4 Nvidia B200 \(1 gpu slice\) running": "nvidia-b200",
        r"RTX 6000 96GB running": "nvidia-rtx-pro-6000",
        r"TpuV5e running": "v5litepod",
        r"TpuV5p running": "v5p",
        r"TpuV6e running": "v6e",
        **{rf"Tpu-v{number} Pod ": f"v{number} pod" for number in (2, 3, 4)},
        **{rf"Tpu-v{number} (?!Pod)": f"v{number}" for number in (2, 3)},
    }.items()
}
_FAMILIES = {"nvidia-h100-mega-80gb": "a3plus", "nvidia-h200-141gb": "a3ultra"}
# Their GPU's price covers the whole machine, unless the catalogue has rows for the rest.
_ALL_INCLUSIVE = ("nvidia-b200", "nvidia-h200-141gb")
_SHARED_CORES = {"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1.0}
_OLD_TPUS = ("v2", "v3", "v4")  # Priced by four chips, and by a service of their own.


def hourly_cost(rates: Rates, shape: Shape, local_ssds: int, *, spot: bool) -> float | None:
    """Of one node, without its network disks."""

    def rate(item: str) -> float | None:
        return rates.get(f"{shape.region} {'spot' if spot else 'list'} {item}")

    family = _FAMILIES.get(shape.gpu_type or "", shape.series)
    amounts = {shape.gpu_type or "": float(shape.gpu_count)}
    if tpu := shape.tpu_type:
        is_old = tpu.generation in _OLD_TPUS
        item = tpu.generation + (" pod" if is_old and (tpu.hosts > 1 or tpu.generation == "v4") else "")
        amounts = {item: tpu.chips / tpu.hosts / (4 if is_old else 1)}
    elif "custom-" in shape.name or (shape.has_shared_cpus and shape.name not in _SHARED_CORES):
        return None
    elif shape.gpu_type not in _ALL_INCLUSIVE or rate(f"core:{family}"):
        amounts[f"core:{family}"] = _SHARED_CORES.get(shape.name, shape.cpus or 0)
        amounts[f"ram:{family}"] = shape.memory or 0
        ssd = f"local ssd:{family}" if rate(f"local ssd:{family}") else "ssd"
        amounts[ssd] = local_ssds * local_ssd_gib(shape) / HOURS_A_MONTH
    parts = [(amount, rate(item)) for item, amount in amounts.items() if amount]
    return round(sum(amount * (each or 0) for amount, each in parts), 4) if all(one for __, one in parts) else None


class Prices:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._read: dict[str, Rates] = {}

    def rates(self, *, with_tpus: bool, must_be_fresh: bool) -> Rates:
        """What cannot be read is left out, with a warning."""
        services = (_COMPUTE_SERVICE, _TPU_SERVICE) if with_tpus else (_COMPUTE_SERVICE,)
        return {key: rate for one in services for key, rate in self._of_service(one, must_be_fresh).items()}

    def _of_service(self, service: str, must_be_fresh: bool) -> Rates:
        if service in self._read:
            return self._read[service]
        cached = Cached(self._session.clock, "gcp-prices", self._session.endpoint, service)
        if not must_be_fresh and (rates := cached.load(lambda saved: {key: float(one) for key, one in saved.items()})):
            return rates
        try:
            self._read[service] = self._fetch(service)
            cached.save(self._read[service])
        except FleetError as error:
            self._session.warn(
                f"prices are unknown: {error.problem}. They need the Cloud Billing API. {error.next_step}"
            )
        return self._read.setdefault(service, {})

    def probe(self) -> None:
        """Raises if the catalogue cannot be read."""
        path, headers = f"/v1/services/{_COMPUTE_SERVICE}/skus", self._session.paying_project
        self._session.transport("cloudbilling").get("read prices", path, replies.as_dict, {"pageSize": 1}, headers)

    def _fetch(self, service: str) -> Rates:
        def read(body: Any) -> tuple[list[tuple[str, float]], str | None]:
            return [pair for sku in replies.rows(body["skus"]) for pair in _rates_of(sku)], body.get("nextPageToken")

        def fetch(token: str | None) -> tuple[list[tuple[str, float]], str | None]:
            query, headers = {"fields": _FIELDS, "pageToken": token}, self._session.paying_project
            return self._session.transport("cloudbilling").get(
                action, f"/v1/services/{service}/skus", read, query, headers
            )

        action = "read the billing catalogue"
        return dict(paging.follow_tokens(CLOUD, action, fetch))


def _rates_of(sku: Row) -> list[tuple[str, float]]:
    usage, words = replies.as_dict(sku.get("category")).get("usageType"), str(sku.get("description"))
    item = _item(_SPOT_WORDS.sub("", words)) if usage in ("OnDemand", "Preemptible") else None
    if not item:
        return []
    expressions = [replies.as_dict(one.get("pricingExpression")) for one in replies.as_dicts(sku.get("pricingInfo"))]
    tiers = [tier for expression in expressions[:1] for tier in replies.as_dicts(expression.get("tieredRates"))]
    money = replies.as_dict(tiers[-1].get("unitPrice")) if tiers else {}
    rate = (replies.number(money.get("units")) or 0) + (replies.number(money.get("nanos")) or 0) / 10**9
    tier = "spot" if usage == "Preemptible" or "Preemptible" in words else "list"
    return [(f"{region} {tier} {item}", rate) for region in sku.get("serviceRegions", []) if rate]


def _item(words: str) -> str | None:
    if host := _HOST.match(words):
        return f"{host[2]}:{host[1]}".lower()
    return next((item for pattern, item in _ITEMS.items() if pattern.match(words)), None)
