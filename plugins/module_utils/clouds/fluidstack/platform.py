"""The driver for FluidStack's legacy Platform API: one instance a node, with the whole mark in its name."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from ...base.clock import Clock
from ...base.errors import Kind, RefusedError, Scope
from ...driver import Capabilities, Driver, Order, Preparation, Receipt, Step, StoppedBilling
from ...http import paging, replies
from ...http.transport import Api, ApiError, Transport, usual_kind, with_header
from ...model import marks, skypilot
from ...model.cluster import Hardware, Host, Offer, Place, State, Unit
from ...model.gpus import parse_gpu
from ...spec import ssh_keys
from ...spec.request import Request
from .history import History

CLOUD = "fluidstack"
MAX_INSTANCE_NAME = 64
# The API's own default is Ubuntu 20.04, whose Python current Ansible no longer drives.
DEFAULT_IMAGE = "ubuntu_22_04_lts_nvidia"
STATES = {
    "pending": State.PENDING,
    "provisioning": State.PENDING,
    "starting": State.PENDING,
    "running": State.RUNNING,
    "stopping": State.STOPPING,
    "stopped": State.STOPPED,
    "failed": State.FAILED,
    "unhealthy": State.FAILED,
}
GONE = "gone"


class FluidStackPlatform(Driver):
    name = CLOUD
    capabilities = Capabilities(
        max_name_length=MAX_INSTANCE_NAME - marks.PACKED_LENGTH - marks.RANK_LENGTH,
        stop=True,
        stopped_billing=StoppedBilling.REDUCED,
        images=True,
        max_ssh_keys=1,
        tells_account=False,
    )

    def __init__(self, url: str, api_key: str, clock: Clock) -> None:
        api = Api(CLOUD, url, with_header("api-key", api_key), (api_key,), _read_api_error)
        self.fingerprint = api.fingerprint
        self._http = Transport(api, clock)
        self._history = History(clock)
        self._listed_ids: set[str] = set()

    def identities(self) -> tuple[str, ...]:
        return ()

    def units(self, cluster: str | None) -> list[Unit]:
        units = self._list(lambda row: marks.unpack(row.get("name"), with_rank=True))
        return [self._history.judge(unit) for unit in units if cluster in (None, unit.mark.cluster)]

    def skypilot_units(self) -> list[Unit]:
        return self._list(
            lambda row: skypilot.mark_from_name(row.get("name"), replies.as_timestamp(row.get("created_at")))
        )

    def _list(self, mark_of: Callable[[Mapping[str, Any]], marks.Mark | None]) -> list[Unit]:
        def read(body: object) -> paging.Page[Unit | None]:
            rows = replies.rows(body)
            return paging.Page({replies.identifier(row["id"]): self._unit(row, mark_of(row)) for row in rows})

        def page(number: int) -> paging.Page[Unit | None]:
            query = {"page": number, "include_failed_instances": "true"}
            return self._http.get("list instances", "/instances", read, query)

        return list(filter(None, paging.read_all(CLOUD, page, self._listed_ids)))

    def _unit(self, row: Mapping[str, Any], mark: marks.Mark | None) -> Unit | None:
        status = replies.as_text(row.get("status", "pending"))
        if mark is None or status == "terminated":
            return None
        state = STATES.get(status or "", State.UNKNOWN)
        configuration = replies.as_dict(row.get("configuration"))
        hardware = _hardware(
            replies.as_text(replies.as_dict(configuration.get("gpu_model")).get("name")),
            replies.number(configuration.get("gpu_count")),
            configuration,
        )
        price = replies.number(row.get("current_gpu_hr_cost"))
        address = row.get("ip_address")
        return Unit(
            replies.identifier(row["id"]),
            mark,
            Place(CLOUD, replies.as_text(configuration.get("region"))),
            state,
            cloud_state=status,
            hosts=(Host(address, replies.port(row.get("ssh_port") or 22), row.get("username") or "ubuntu", address),),
            hardware=hardware,
            hourly_cost=price * hardware.gpu_count if hardware and price is not None else None,
            owner=replies.as_text(row.get("user_email")),
            image=replies.as_text(row.get("operating_system_label")),
            details={"has_address": bool(address)},
        )

    def offers(self, request: Request) -> list[Offer]:
        details = {"images": self._images()} if request.image else {}
        offers = self._http.get("read offers", "/list_available_configurations", partial(_read_offers, details))
        return [replace(one, old_python="3.8") for one in offers] if "20_04" in (request.image or "") else offers

    def _images(self) -> list[str]:
        def read(body: object) -> list[str]:
            return [replies.identifier(row["label"]) for row in replies.rows(body)]

        return self._http.get("list images", "/list_available_os_templates", read)

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        if request.image and request.image not in offer.details["images"]:
            return f"it has no image {request.image}, only {replies.as_text(', '.join(offer.details['images']))}"
        return None

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        key = order.request.ssh_public_keys[0]
        notes = {"key_name": self._saved_name(key)}
        save = Step(f"save the SSH key as {key.saved_name}", lambda: notes.update(key_name=self._save_key(key)))
        return Preparation([] if notes["key_name"] else [save], notes)

    def _saved_name(self, key: ssh_keys.PublicKey) -> str | None:
        for row in self._http.get("list SSH keys", "/ssh_keys", replies.rows):
            # The API may withhold a key's text. Our own name for a key is derived from that text.
            saved = row.get("public_key")
            if ssh_keys.parse_line(saved) == key if saved else row.get("name") == key.saved_name:
                return str(row.get("name"))
        return None

    def _save_key(self, key: ssh_keys.PublicKey) -> str:
        """Returns the name that it has."""
        try:
            self._http.write("save the SSH key", "POST", "/ssh_keys", {"name": key.saved_name, "public_key": str(key)})
        except RefusedError:
            # A resend, or another run, may have saved it first.
            if name := self._saved_name(key):
                return name
            raise
        return key.saved_name

    def create(self, order: Order) -> Receipt:
        (rank,) = order.ranks
        body = {
            "name": order.mark(rank).packed(with_rank=True),
            "gpu_type": order.offer.details["gpu_type"],
            "gpu_count": int(order.offer.hardware.gpu_count),
            "region": order.offer.place.region,
            "ssh_key": order.prepared["key_name"],
            "operating_system_label": order.request.image or DEFAULT_IMAGE,
        }
        cloud_id = self._http.create(
            "create an instance", "/instances", body, lambda row: replies.identifier(row["id"])
        )
        return Receipt((order.pending_unit(cloud_id, rank),))

    def terminate(self, unit: Unit) -> None:
        try:
            self._http.write("delete an instance", "DELETE", _path(unit))
        except RefusedError as error:
            if error.code != GONE:
                raise

    def stop(self, unit: Unit) -> None:
        self._http.write("stop an instance", "PUT", f"{_path(unit)}/stop")

    def start(self, unit: Unit) -> None:
        self._http.write("start an instance", "PUT", f"{_path(unit)}/start")


def _path(unit: Unit) -> str:
    return f"/instances/{quote(unit.cloud_id, safe='')}"


def _hardware(gpu_type: str | None, gpu_count: float | None, configuration: Mapping[str, Any]) -> Hardware | None:
    if not gpu_type or not gpu_count:
        return None
    return Hardware(
        f"{re.sub(r'[^A-Z0-9]+', '_', gpu_type.upper())}.{gpu_count:g}",
        parse_gpu(gpu_type),
        gpu_count,
        cpus=replies.number(configuration.get("cpu_count")),
        memory=replies.number(configuration.get("memory_size_gb")),
    )


def _read_offers(details: Mapping[str, Any], body: object) -> list[Offer]:
    offers = []
    for row in replies.rows(body):
        price = replies.number(row.get("price_per_gpu_hr"))
        for count in row["gpu_counts"]:
            if hardware := _hardware(row["gpu_type"], replies.number(count), {}):
                cost = None if price is None else price * hardware.gpu_count
                notes = {**details, "gpu_type": row["gpu_type"]}
                offers += [
                    Offer(Place(CLOUD, replies.as_text(region)), hardware, cost, None, notes)
                    for region in row["regions"]
                ]
    return offers


def _read_api_error(status: int, body: Mapping[str, Any]) -> ApiError:
    """The vendor documents no error codes, so the text decides what the status does not."""
    detail = body.get("detail")
    if isinstance(detail, list):
        detail = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in detail)
    message = str(body.get("message") or body.get("error") or detail or "no reason given")
    kind = usual_kind(status)
    if status == HTTPStatus.NOT_FOUND or "already terminated" in message.lower():
        return ApiError(Kind.INVALID, message, code=GONE)
    # After a 5xx the instance may exist whatever the text says.
    if kind is not Kind.UNAVAILABLE and status != HTTPStatus.TOO_MANY_REQUESTS:
        if status == HTTPStatus.PAYMENT_REQUIRED or re.search(r"(?i)balance|credit|funds", message):
            return ApiError(Kind.QUOTA, message, Scope.CLOUD)
        if re.search(r"(?i)stock|capacity|(not|no longer|un) ?available|no available", message):
            return ApiError(Kind.CAPACITY, message)
    return ApiError(kind, message)
