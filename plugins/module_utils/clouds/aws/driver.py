"""The driver for EC2. A batch of nodes is one RunInstances call, with the mark in its tags."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ...base.clock import Clock
from ...base.errors import FleetError, Kind, RefusedError
from ...base.values import PortRange
from ...driver import Capabilities, Driver, Finding, Order, Ports, Preparation, Receipt, Step, StoppedBilling
from ...model import marks
from ...model.cluster import Image, Offer, Resource, Unit
from ...model.volumes import DISK_TIERS
from ...spec import firewall
from ...spec.request import Request
from . import disks, efa, endpoints, existing, images, offers, quotas, tags
from .api_errors import CLOUD
from .client import Client, retry_token
from .credentials import Credentials
from .instances import NO_SPOT_STOP, Instances
from .launch import Launch
from .resources import Resources
from .security_group import SecurityGroup

_UNKNOWN_INSTANCE = "InvalidInstanceID.NotFound"
TAGGED_AT_ONCE = 500


class Aws(Driver):
    name = CLOUD
    capabilities = Capabilities(
        max_name_length=52,  # A node's host name has 63 characters, with "-worker-999".
        stop=True,
        stopped_billing=StoppedBilling.DISKS,
        spot=True,
        images=True,
        makes_images=True,
        disk_size=True,
        disk_tiers=DISK_TIERS,
        volumes=True,
        labels=True,
        fast_network=True,
        ports=Ports.UPDATABLE,
        private_network=True,
        rewritable_marks=True,
        remembers_size=True,
        batch_size=64,  # So many ranks always fit one tag.
        lists_late=True,
    )

    def __init__(self, params: Mapping[str, Any], credentials: Credentials, clock: Clock) -> None:
        self._client = client = Client(params, credentials, clock)
        self._instances, self._resources = Instances(client), Resources(client, self.warnings)
        self._launched_with: Request | None = None
        self.login = credentials.login
        self.fingerprint = retry_token(client.fingerprint, client.only_regions)
        where = {"aws_regions": client.only_regions, "aws_endpoint": endpoints.override(params)}
        self.options_to_note = credentials.options | {name: value for name, value in where.items() if value}

    def identities(self) -> tuple[str, ...]:
        return (self._client.account(),)

    def units(self, cluster: str | None) -> list[Unit]:
        return self._instances.units(cluster)

    def skypilot_units(self) -> list[Unit]:
        return self._instances.skypilot_units()

    def offers(self, request: Request) -> list[Offer]:
        return offers.Market(self._client, request, self.warnings, self._instances.cluster_of).offers()

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        return offers.basis_of(offer).obstacle

    def audit_order(self, order: Order) -> list[Finding]:
        return quotas.audit(self._client, order)

    def why_no_stop(self, offer: Offer) -> str | None:
        return NO_SPOT_STOP if offer.hardware.spot else None

    def was_deleted(self, unit: Unit) -> bool:
        told = self._instances.was_deleted(unit.cloud_id)
        return super().was_deleted(unit) if told is None else told

    def inherit(self, request: Request, model: Unit) -> Request:
        return existing.inherit(request, model)

    def mismatch(self, request: Request, unit: Unit) -> str | None:
        return existing.mismatch(request, unit, self._client.params)

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        launch = Launch(self._client, self._resources, order, units, self.warnings)
        return Preparation(launch.steps, {"launch": launch})

    def create(self, order: Order) -> Receipt:
        units = order.prepared["launch"].run_instances(order)
        self._instances.expect(units)
        self._launched_with = order.request
        return Receipt(tuple(units), partial(self._instances.have_started, [unit.cloud_id for unit in units]))

    def open_ports(self, unit: Unit) -> Iterable[PortRange] | None:
        group = SecurityGroup(
            self._client, str(unit.place.region), str(unit.details["row"].get("vpcId")), unit.mark.cluster
        )
        return firewall.open_ports(group.rules("ipPermissions")) if group.look() else None

    def reconcile(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        self.warnings.extend(firewall.ipv6_warnings(CLOUD, request))
        listed = [unit for unit in units if "row" in unit.details]
        if not listed:
            return []
        client, made, region = self._client, self._resources, str(listed[0].place.region)
        group = SecurityGroup(client, region, str(listed[0].details["row"].get("vpcId")), request.name)
        has_efa, has_rules = listed[0].network_tier == "best", request is self._launched_with
        return [
            *(
                group.corrections(request, keeps_settings=True, has_efa=has_efa)
                if not has_rules and group.look()
                else ()
            ),
            *efa.Addresses(client, made, region, request.name).corrections(units),
            *disks.Disks(client, made, region, self.warnings).corrections(listed),
            *self._labelling(request, listed),
        ]

    def _labelling(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        wanted = tags.asked_for(request)
        behind = [unit for unit in units if not wanted.items() <= unit.details["tags"].items()]
        return [
            Step(f"set the labels of {len(behind)} node(s)", partial(self._tag, behind, wanted), changes_nodes=True)
        ] * bool(behind)

    def _tag(self, units: Sequence[Unit], changes: Mapping[str, str]) -> None:
        for start in range(0, len(units), TAGGED_AT_ONCE):
            ids = [unit.cloud_id for unit in units[start : start + TAGGED_AT_ONCE]]
            self._act(units[0], "tag instances", "CreateTags", {"ResourceId": ids, "Tag": tags.as_fields(changes)})

    def _act(self, unit: Unit, action: str, operation: str, fields: Mapping[str, Any] | None = None) -> None:
        try:
            self._client.write(str(unit.place.region), action, operation, fields or {"InstanceId": [unit.cloud_id]})
        except RefusedError as error:
            if error.code != _UNKNOWN_INSTANCE:
                raise
            # It may only be too new. So the write is tried again, until a listing settles it.
            raise FleetError(Kind.UNAVAILABLE, error.problem, "Run again.", cloud=CLOUD) from None

    def terminate(self, unit: Unit) -> None:
        self._act(unit, "terminate an instance", "TerminateInstances")
        if unit.details.get("tags", {}).get(tags.ADDRESS) == tags.ELASTIC:
            efa.Addresses(self._client, self._resources, str(unit.place.region), unit.mark.cluster).release_from(unit)

    def stop(self, unit: Unit) -> None:
        self.warnings.append(
            "aws wipes a stopped node's instance store, and may lack the stock to start the node again."
        )
        self._act(unit, "stop an instance", "StopInstances")

    def start(self, unit: Unit) -> None:
        self._act(unit, "start an instance", "StartInstances")

    def rewrite_mark(self, unit: Unit, mark: marks.Mark) -> None:
        self._tag([unit], {key: value for key, value in mark.labels().items() if key != tags.RANK})

    def store_size(self, unit: Unit, size: int) -> None:
        self._tag([unit], {marks.SIZE_LABEL: str(size)})

    def resources(self, cluster: str | None) -> Sequence[Resource]:
        return self._resources.of(cluster)

    def delete_resource(self, resource: Resource) -> None:
        self._resources.delete(resource)

    def images(self, name: str) -> list[Image]:
        return self._client.everywhere(partial(images.listed, self._client, {"name": name}))

    def imaging(self, head: Unit, name: str, mark: marks.Mark) -> Step:
        return images.imaging(self._client, head, name, mark)

    def delete_image(self, image: Image) -> None:
        images.delete(self._client, image)
