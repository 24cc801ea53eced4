"""The driver for OCI Compute. A node is one instance, with its mark in free-form tags."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ...base.clock import Clock
from ...base.errors import FleetError, RefusedError
from ...base.parallel import map_or_raise
from ...base.values import PortRange
from ...driver import Capabilities, Driver, Finding, Order, Ports, Preparation, Receipt, Step, StoppedBilling
from ...http import replies
from ...http.replies import Row
from ...model import marks, skypilot
from ...model.cluster import Image, Offer, Place, Resource, Unit
from ...model.volumes import DISK_TIERS
from ...spec.firewall import ipv6_warnings
from ...spec.request import Request
from . import custom_images, existing, limits, names, offers, shapes, tags
from .api_errors import CLOUD, is_hidden
from .client import Client, at, is_gone
from .credentials import CLOUD_SHELL, INSTANCE_PRINCIPAL, Credentials
from .endpoints import Endpoints
from .instance_principal import InstancePrincipal
from .instances import NO_SPOT_STOP, Instances
from .launch import COMPUTE_CLUSTER, PATHS, Launch
from .security_group import GroupRules
from .signing import Principal, User

IMAGE = "image"


class Oci(Driver):
    name = CLOUD
    capabilities = Capabilities(
        # An instance's name becomes its host name, which has 63 characters with "-worker-999-" and the launch id.
        max_name_length=43,
        stop=True,
        stopped_billing=StoppedBilling.DISKS,
        spot=True,
        images=True,
        makes_images=True,
        disk_size=True,
        disk_tiers=DISK_TIERS,
        labels=True,
        fast_network=True,
        ports=Ports.UPDATABLE,
        private_network=True,
        rewritable_marks=True,
        remembers_size=True,
        concurrency=4,  # OCI throttles a user's launches hard.
        why_not={"volumes": "this collection attaches no block volumes there, but disk_size enlarges the boot volume"},
    )

    def __init__(self, params: Mapping[str, Any], credentials: Credentials, clock: Clock) -> None:
        endpoints = Endpoints(params, clock)
        is_instance = credentials.method in (INSTANCE_PRINCIPAL, CLOUD_SHELL)
        principal: Principal = (
            InstancePrincipal(credentials, endpoints, clock) if is_instance else User(credentials, clock)
        )
        self._params = params
        self._client = client = Client(params, endpoints, principal)
        self._instances = Instances(client)
        self.login = principal.login
        scope = (endpoints.override, dict(credentials.fields), client.named_compartment, client.only_regions)
        self.fingerprint = hashlib.sha256(repr(scope).encode()).hexdigest()

    def identities(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self._client.compartment(), self._client.principal.tenancy())))

    def units(self, cluster: str | None) -> list[Unit]:
        return self._instances.units(lambda row: _mark_in(cluster, row))

    def skypilot_units(self) -> list[Unit]:
        def mark_of(row: Row) -> marks.Mark | None:
            created_at = replies.as_timestamp(row.get("timeCreated"))
            return None if tags.mark_of(row) else skypilot.mark_from_labels(tags.tags_of(row), created_at)

        return self._instances.units(mark_of)

    def offers(self, request: Request) -> list[Offer]:
        return offers.Catalogue(self._client, self._params, request, self.warnings.append).offers()

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        return offers.unsupported_reason(request, offer)

    def why_not_listed(self, request: Request, offers: Sequence[Offer]) -> FleetError | None:
        return limits.why_not_listed(request, offers)

    def audit_order(self, order: Order) -> list[Finding]:
        return list(limits.audit(self._client, order))

    def why_no_stop(self, offer: Offer) -> str | None:
        return NO_SPOT_STOP if offer.hardware.spot else None

    def was_deleted(self, unit: Unit) -> bool:
        return super().was_deleted(unit) and unit.cloud_id not in self._instances.unexplained

    def inherit(self, request: Request, model: Unit) -> Request:
        return existing.inherit(request, model)

    def mismatch(self, request: Request, unit: Unit) -> str | None:
        return existing.mismatch(request, unit, self._params)

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        self.warnings.extend(ipv6_warnings(CLOUD, order.request))
        launch = Launch(self._client, order, units)
        self.warnings.extend(launch.warnings())
        return Preparation(launch.steps(), {"launch": launch})

    def open_ports(self, unit: Unit) -> Iterable[PortRange] | None:
        group_id = existing.notes_on(unit).security_group
        return GroupRules(self._client, str(unit.place.region), partial(str, group_id)).ports() if group_id else None

    def reconcile(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        self.warnings.extend(ipv6_warnings(CLOUD, request))
        return self._rule_steps(request, units[0].place, units) + self._tag_steps(request, units)

    def _rule_steps(self, request: Request, place: Place, units: Sequence[Unit]) -> list[Step]:
        steps = []
        for group_id in sorted(filter(None, {existing.notes_on(unit).security_group for unit in units})):
            group = GroupRules(self._client, str(place.region), partial(str, group_id))
            steps += group.steps(request, keeps_settings=True)
        return steps

    def _tag_steps(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        behind = [unit for unit in units if existing.lacks_tags(request, unit) and not unit.why_no_redate]

        def retag() -> None:
            map_or_raise(lambda unit: self._instances.retag(unit, tags.asked_for(request)), behind)

        return [Step(f"set the labels of {len(behind)} node(s)", retag)] if behind else []

    def create(self, order: Order) -> Receipt:
        (rank,), region = order.ranks, str(order.offer.place.region)
        body = order.prepared["launch"].body(rank)
        instance, headers = self._client.create(region, "launch an instance", "/instances", body)
        operation = self._instances.watch_launch(region, instance["id"], headers.get("opc-work-request-id"))
        return Receipt((order.pending_unit(instance["id"], rank),), operation)

    def terminate(self, unit: Unit) -> None:
        self._instances.terminate(unit)

    def stop(self, unit: Unit) -> None:
        if existing.notes_on(unit).bills_stopped and unit.hardware:
            self.warnings.append(f"oci bills {unit.hardware.instance_type} in full while it is stopped.")
        # STOP would cut the power.
        self._instances.power(unit, "stop", "SOFTSTOP")

    def start(self, unit: Unit) -> None:
        self._instances.power(unit, "start", "START")

    def rewrite_mark(self, unit: Unit, mark: marks.Mark) -> None:
        self._instances.retag(unit, mark.labels())

    def store_size(self, unit: Unit, size: int) -> None:
        self._instances.rename(unit, names.display_name(unit.mark, size))

    def resources(self, cluster: str | None) -> Sequence[Resource]:
        # No teardown touches images, and their list is long.
        kinds = [*PATHS] if cluster else [*PATHS, IMAGE]
        self._client.compartment()
        reads = [(kind, region) for kind in kinds for region in self._client.regions()]
        found = map_or_raise(lambda read: self._resources(*read), reads)
        return [resource for some in found for resource in some if cluster in (None, resource.mark.cluster)]

    def _resources(self, kind: str, region: str) -> list[Resource]:
        if kind == IMAGE:
            images = custom_images.list_images(self._client, region, None)
            return [
                Resource(kind, one.cloud_id, one.mark, one.place, outlives_cluster=True) for one in images if one.mark
            ]
        try:
            rows = self._client.ours(region, f"{kind}s", PATHS[kind])
        except RefusedError as error:
            # They take a permission of their own. Whoever may not list them has made none, and they are free.
            if kind == COMPUTE_CLUSTER and is_hidden(error):
                return []
            raise
        return [
            Resource(
                kind,
                row["id"],
                mark,
                shapes.place_of(region, row.get("availabilityDomain")),
                created_at=replies.as_timestamp(row.get("timeCreated")),
            )
            for row in rows
            if not is_gone(row) and (mark := tags.mark_of(row))
        ]

    def delete_resource(self, resource: Resource) -> None:
        kind, region = resource.kind, str(resource.place.region)

        def is_listed() -> bool:
            return any(one.cloud_id == resource.cloud_id for one in self._resources(kind, region))

        self._client.delete(region, f"the {kind}", PATHS[kind] + at(resource.cloud_id), is_listed)

    def images(self, name: str) -> list[Image]:
        return self._client.everywhere(lambda region: custom_images.list_images(self._client, region, name))

    def imaging(self, head: Unit, name: str, mark: marks.Mark) -> Step:
        return custom_images.imaging(self._client, head, name, mark)

    def delete_image(self, image: Image) -> None:
        custom_images.delete_image(self._client, str(image.place.region), image.cloud_id)


def _mark_in(cluster: str | None, row: Row) -> marks.Mark | None:
    mark = tags.mark_of(row)
    return mark if mark and cluster in (None, mark.cluster) else None
