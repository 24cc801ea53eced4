"""The driver for Hyperbolic's rentals API. A cluster is always one rental, with the whole mark in its label."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...base.clock import Clock
from ...base.errors import FleetError, Kind, RefusedError
from ...base.values import port_numbers
from ...driver import Capabilities, Driver, Order, Ports, Preparation, Receipt, Step
from ...http import paging, replies
from ...http.transport import Api, Transport, with_header
from ...model import marks
from ...model.cluster import Offer, Unit
from ...spec import ssh_keys
from ...spec.request import Request
from .wire import CLOUD, read_api_error, read_offers, read_page

MAX_LABEL = 40
MAX_CUSTOM_PORTS = 20
PAGE_SIZE = 100
NEW_KEY_WARNING = (
    "hyperbolic: a newly saved SSH key becomes the account's default. Rentals that you or your teammates "
    "make without naming a key will get this one."
)

KeyIds = dict["ssh_keys.PublicKey | None", int]


class Hyperbolic(Driver):
    name = CLOUD
    capabilities = Capabilities(
        max_name_length=MAX_LABEL - marks.PACKED_LENGTH,
        fast_network=True,
        ports=Ports.LAUNCH_ONLY,
        private_network=True,
        rewritable_marks=True,
    )

    def __init__(self, url: str, api_key: str, clock: Clock) -> None:
        api = Api(CLOUD, url, with_header("Authorization", f"Bearer {api_key}"), (api_key,), read_api_error)
        self.fingerprint = api.fingerprint
        self._http = Transport(api, clock)

    def identities(self) -> tuple[str, ...]:
        def read(me: Any) -> tuple[str, ...]:
            return tuple(filter(None, map(replies.as_text, (replies.identifier(me["id"]), me.get("email")))))

        return self._http.get("read the account", "/v2/users/me", read)

    def units(self, cluster: str | None) -> list[Unit]:
        def page(number: int) -> paging.Page[Unit | None]:
            query = {"page": number, "pageSize": PAGE_SIZE}
            return self._http.get("list rentals", "/v2/on-demand/rentals/active", partial(read_page, number), query)

        return [unit for unit in paging.read_all(CLOUD, page) if unit and cluster in (None, unit.mark.cluster)]

    def offers(self, request: Request) -> list[Offer]:
        return self._http.get("read offers", "/v2/on-demand/rental-options", read_offers)

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        option = offer.details
        if request.ports and not option["takes_ports"]:
            return "ports can be opened only on virtual machines, in some regions"
        if len(port_numbers(request.ports)) > MAX_CUSTOM_PORTS:
            return f"it opens at most {MAX_CUSTOM_PORTS} ports"
        if len(request.ssh_public_keys) > 1 and not option["takes_several_keys"]:
            return "the matching offers take one SSH key"
        if request.network_tier == "best" and option["order"]["networkType"] != "infiniband":
            return "network_tier best needs InfiniBand, which the matching offers lack"
        return None

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        key_ids = self._read_keys()
        steps = [
            Step(f"save the SSH key as {key.saved_name}", partial(self._save_key, key, key_ids), NEW_KEY_WARNING)
            for key in order.request.ssh_public_keys
            if key not in key_ids
        ]
        return Preparation(steps, {"key_ids": key_ids})

    def _read_keys(self) -> KeyIds:
        def read(body: object) -> KeyIds:
            return {ssh_keys.parse_line(row.get("publicKey")): int(row["id"]) for row in replies.rows(body)}

        return self._http.get("list SSH keys", "/v2/ssh-keys", read)

    def _save_key(self, key: ssh_keys.PublicKey, key_ids: KeyIds) -> None:
        try:
            self._http.write(
                "save the SSH key", "POST", "/v2/ssh-keys", {"publicKey": str(key), "name": key.saved_name}
            )
        except RefusedError as error:
            if error.code != "SSH_PUBLIC_KEY_ALREADY_EXISTS":
                raise
        key_ids.update(self._read_keys())
        if key not in key_ids:
            raise FleetError(Kind.UNAVAILABLE, "the SSH key was saved but is not listed", "Run again.", cloud=CLOUD)

    def create(self, order: Order) -> Receipt:
        body = {
            **order.offer.details["order"],
            "label": order.mark(0).packed(with_rank=False),
            # Left out, the account's newest key would be installed, whoever saved it.
            "sshPublicKeyIds": [order.prepared["key_ids"][key] for key in order.request.ssh_public_keys],
        }
        if order.request.ports:
            body["customPorts"] = port_numbers(order.request.ports)
        rental_id = self._http.create(
            "create a rental", "/v2/on-demand/rentals", body, lambda rental: replies.identifier(rental["rentalId"])
        )
        return Receipt((order.pending_unit(rental_id, 0),))

    def terminate(self, unit: Unit) -> None:
        body = {"rentalId": unit.cloud_id, "reason": "Removed with gpufleet.cloud"}
        try:
            self._http.write("terminate a rental", "POST", "/v2/on-demand/rentals/terminate", body)
        except RefusedError as error:
            if error.code not in ("RENTAL_NOT_FOUND", "ALREADY_TERMINATED"):
                raise

    def rewrite_mark(self, unit: Unit, mark: marks.Mark) -> None:
        body = {"rentalId": unit.cloud_id, "label": mark.packed(with_rank=False)}
        self._http.write("relabel a rental", "POST", "/v2/on-demand/rentals/update", body)
