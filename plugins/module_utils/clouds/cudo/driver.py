"""The driver for Cudo Compute's virtual machines. A node is one VM, with the mark in its metadata."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ...base.clock import Clock, iso_time
from ...base.errors import FleetError, Kind, OutcomeUnknownError, RefusedError, Scope
from ...base.values import Amount, PortRange
from ...driver import Capabilities, Driver, Operation, Order, Ports, Preparation, Receipt, Step, StoppedBilling
from ...http import replies
from ...http.replies import Row
from ...model import marks, volumes
from ...model.cluster import Offer, Resource, Unit
from ...spec.request import Request
from . import disks, firewall, ids, instances, network, offers, resources
from .client import ALREADY_EXISTS, CLOUD, FAILED_PRECONDITION, NOT_FOUND, Client, identified, listed, tolerating
from .images import Images

MAX_HOST_NAME = 63


class Cudo(Driver):
    name = CLOUD
    capabilities = Capabilities(
        max_name_length=MAX_HOST_NAME - len("-worker-999"),
        stop=True,
        stopped_billing=StoppedBilling.FULL,
        images=True,
        disk_size=True,
        volumes=True,
        labels=True,
        ports=Ports.UPDATABLE,
        private_network=True,
        cloud_side_expiry=True,
        rewritable_marks=True,
        remembers_size=True,
        why_not={
            "spot": "Cudo rents on demand or by commitment, and has no preemptible VMs",
            "network_tier best": "Cudo has InfiniBand only in bare-metal clusters",
        },
    )

    def __init__(self, client: Client, params: Mapping[str, Any], clock: Clock) -> None:
        self.fingerprint = client.fingerprint
        self._client, self._params, self._clock = client, params, clock
        self._images = Images(client)

    @cached_property
    def _asked_network(self) -> network.NetworkSpec:
        """Read late: a bad launch option must never block a teardown."""
        return network.NetworkSpec.parse(self._params)

    def _network(self, request: Request) -> network.NetworkSpec:
        return request.inherited.get("network") or self._asked_network

    def identities(self) -> tuple[str, ...]:
        return self._client.identities()

    def _vms(self) -> list[Row]:
        action, path = f"list the VMs of the project {self._client.project}", self._client.path("vms")
        with self._client.needing_the_project():
            return list(self._client.http.get(action, path, lambda body: identified(listed(body, "VMs"))).values())

    def units(self, cluster: str | None) -> list[Unit]:
        units = (instances.our_unit(vm, self._clock.now()) for vm in self._vms())
        return [unit for unit in units if unit and cluster in (None, unit.mark.cluster)]

    def skypilot_units(self) -> list[Unit]:
        return [unit for vm in self._vms() if (unit := instances.skypilot_unit(vm, self._clock.now()))]

    def offers(self, request: Request) -> list[Offer]:
        network_id = self._network(request).existing_id
        found = {
            "disks": disks.Disks(self._client.list_all("disks") if request.volumes else {}),
            "users_network": network.find(self._client, network_id) if network_id else None,
        }
        listed = offers.read(self._client, self._images, request)
        return [replace(offer, details={**offer.details, **found}) for offer in listed]

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        network_id, found = self._network(request).existing_id, offer.details
        project_disks: disks.Disks = found["disks"]
        return (
            offers.image_problem(request, offer, self._images)
            or (network.unsupported_reason(network_id, found["users_network"], offer.place) if network_id else None)
            or project_disks.unsupported_reason(request, offer.place)
        )

    def inherit(self, request: Request, model: Unit) -> Request:
        image, disk_size = request.image or model.image, model.details["disk_size"]
        if image and not request.image and self._images.is_retired_default(image):
            self.warnings.append(f"cudo no longer has the image {image}. New nodes get its newest Ubuntu image.")
            image = None
        return replace(
            request,
            image=image,
            disk_size=Amount(disk_size, or_more=True) if disk_size else request.disk_size,
            volumes=request.volumes or tuple(mount.volume for mount in model.mounts),
            labels={**model.labels, **request.labels},
            inherited={"network": network.NetworkSpec.of(model)},
        )

    def mismatch(self, request: Request, unit: Unit) -> str | None:
        wanted, actual = request.disk_size, unit.details["disk_size"]
        if wanted and actual and not replace(wanted, value=math.ceil(wanted.value)).matches(actual):
            return f"its boot disks have {actual:g} GiB, not disk_size {wanted}"
        of_volumes = volumes.mismatch(request.volumes, unit.mounts)
        return super().mismatch(request, unit) or of_volumes or self._asked_network.mismatch(unit)

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        request, now = order.request, self._clock.now()
        # While its only node is being replaced, a cluster has no units.
        is_new = not (units or request.inherited)
        steps = firewall.steps(self._client, request, order.offer.place, order, units, is_new=is_new)
        if self._network(request).makes_one:
            steps += network.steps(self._client, order, now)
        if not request.volumes:
            return Preparation(steps, {"disks": disks.Disks({})})
        setup = disks.DiskSetup(self._client, order, now, self.warnings)
        return Preparation(steps + setup.steps(), {"disks": setup.disks})

    def open_ports(self, unit: Unit) -> Iterable[PortRange] | None:
        return firewall.open_ports(self._client, unit)

    def reconcile(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        steps = firewall.steps(self._client, request, units[0].place, None, units, is_new=False)
        wanted = instances.wanted_metadata(request)
        behind = [unit for unit in units if unit.details and wanted.items() - unit.details["metadata"].items()]
        return steps + [Step(f"label {one.node_names[0]}", partial(self._merge, one, wanted)) for one in behind]

    def create(self, order: Order) -> Receipt:
        (rank,), request, project_disks = order.ranks, order.request, order.prepared["disks"]
        vm_id, network_id = ids.vm(order.mark(rank), order.attempt), self._network(request).network_id(order)
        disk_ids = [project_disks.id_for(volume, rank) for volume in request.volumes]
        body = instances.create_body(order, vm_id, network_id, disk_ids, project_disks.mounts(request, rank))
        try:
            # The id is the retry token: a second VM cannot have it.
            self._client.http.create(
                "create a VM",
                self._client.path("vm"),
                body,
                lambda vm: replies.identifier(vm["id"]),
                has_retry_token=True,
            )
        except RefusedError as error:
            # A resend can also be refused for the stock or the disks that its first try took.
            if not ((error.code == ALREADY_EXISTS or error.follows_lost_try) and self._has_landed(order, vm_id, error)):
                raise self._explained(error) from None
        return Receipt((order.pending_unit(vm_id, rank),))

    def _has_landed(self, order: Order, vm_id: str, api_error: RefusedError) -> bool:
        unknown = OutcomeUnknownError(Kind.UNAVAILABLE, api_error.problem, "Run again.", cloud=CLOUD)
        try:
            vm = self._client.find("VM", "vms", vm_id, "VM")
        except FleetError:
            raise unknown from None
        if vm is None and api_error.code == ALREADY_EXISTS:
            raise unknown
        unit = instances.our_unit(vm, self._clock.now()) if vm else None
        return unit is not None and replace(unit.mark, expires_at=order.expires_at) == order.mark(order.ranks[0])

    def _explained(self, error: RefusedError) -> FleetError:
        trouble = error.kind is not Kind.CAPACITY and self._client.billing_trouble()
        if not trouble:
            return error
        next_step = "Add credit, or ask Cudo about the account."
        return FleetError(Kind.QUOTA, f"{error.problem}; {trouble}", next_step, cloud=CLOUD, scope=Scope.CLOUD)

    def terminate(self, unit: Unit) -> None:
        self._command("terminate", unit, can_succeed=not unit.details.get("is_committed"))

    def stop(self, unit: Unit) -> None:
        self._command("stop", unit)

    def start(self, unit: Unit) -> None:
        self._command("start", unit)

    def _command(self, verb: str, unit: Unit, *, can_succeed: bool = True) -> None:
        action, path = f"{verb} the VM {unit.cloud_id}", self._client.path("vms", unit.cloud_id, verb)
        try:
            with tolerating(NOT_FOUND):
                self._client.http.write(action, "POST", path)
        except RefusedError as error:
            if error.kind is Kind.CAPACITY or error.code != FAILED_PRECONDITION:
                raise
            if not can_succeed:
                next_step = "A committed VM cannot be deleted before its term ends."
                raise FleetError(Kind.CONFLICT, error.problem, next_step, cloud=CLOUD) from None
            # A VM refuses while it changes state. For this kind of error the reconciler asks again.
            raise FleetError(Kind.UNAVAILABLE, error.problem, "Run again.", cloud=CLOUD) from None

    def rewrite_mark(self, unit: Unit, mark: marks.Mark) -> None:
        action, path = (
            f"move the expiry of the VM {unit.cloud_id}",
            self._client.path("vm", unit.cloud_id, "expire-time"),
        )
        if mark.expires_at:
            with tolerating(NOT_FOUND):
                self._client.http.write(action, "POST", path, {"expireTime": iso_time(mark.expires_at)})
        self._merge(unit, mark.labels())

    def store_size(self, unit: Unit, size: int) -> None:
        self._merge(unit, {marks.SIZE_LABEL: str(size)})

    def _merge(self, unit: Unit, metadata: Mapping[str, str]) -> None:
        action, path = f"label the VM {unit.cloud_id}", self._client.path("vm", unit.cloud_id, "metadata")
        with tolerating(NOT_FOUND):
            self._client.http.write(action, "POST", path, {"metadata": metadata, "merge": True})

    def resources(self, cluster: str | None) -> Sequence[Resource]:
        with self._client.needing_the_project():
            return resources.find(self._client, cluster)

    def delete_resource(self, resource: Resource) -> Operation | None:
        return resources.delete(self._client, resource)
