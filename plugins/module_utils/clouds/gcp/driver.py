"""GCP as the reconciler sees it. Each job is handed to the part that knows VMs, TPUs, groups, disks or networks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

from ...base.errors import FleetError, Kind, RefusedError
from ...base.parallel import call_all, map_or_raise
from ...base.values import PortRange
from ...driver import Capabilities, Driver, Finding, Operation, Order, Ports, Preparation, Receipt, Step, StoppedBilling
from ...model.cluster import Image, Offer, Resource, Unit
from ...model.marks import OWNER_LABEL, SIZE_LABEL, Mark, owner_as_label
from ...model.volumes import DISK_TIERS
from ...spec import settings
from ...spec.request import MAX_COUNT, Request
from . import choices, disks, fabric, facts, firewall, flex_start, images, limits, names, offers, permissions, tpus
from .api_errors import API_IS_OFF, OperationError
from .basis import Basis
from .client import Compute
from .instances import Vms
from .operations import all_at_once
from .os_login import OsLogin
from .prices import Prices
from .project import Project
from .quotas import ALL_GPUS, Quotas
from .session import Session
from .units import NO_FLEX_START_STOP, why_tpu_cannot_stop

T = TypeVar("T")


def _joined(*reads: Callable[[], Sequence[T]]) -> list[T]:
    return [one for found in call_all(*reads) for one in found]


def _draws_on_quota(basis: Basis) -> bool:
    """On those that we know how to read."""
    return not (basis.shape.tpu_type or basis.reservations or basis.choices.flex_start)


class Gcp(Driver):
    name = names.CLOUD
    capabilities = Capabilities(
        max_name_length=names.MAX_NAME_LENGTH,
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
        cloud_side_expiry=True,
        rewritable_marks=True,
        remembers_size=True,
        batch_size=MAX_COUNT,
        concurrency=8,  # A project may be allowed as few as 20 requests a second.
    )

    def __init__(self, session: Session, params: Mapping[str, Any]) -> None:
        self._session, self._params, self._compute = session, params, Compute(session)
        self._vms, self._flex_start = Vms(self._compute), flex_start.FlexStart(self._compute)
        uses_tpus = settings.switch(params, "gcp_use_tpu_api", default=True)
        self._tpus = tpus.Tpus(self._compute, is_in_use=uses_tpus)
        self._prices, self._os_login, project = Prices(session), OsLogin(self._compute), Project(self._compute)
        self._quotas = Quotas(self._compute, project)
        self._sources = offers.Sources(self._compute, self._tpus, self._prices, project)
        self.fingerprint, self.warnings = f"{session.fingerprint}{uses_tpus:d}", session.warnings

    @cached_property
    def _choices(self) -> choices.Choices:
        """Read when first needed: a bad one must not block a teardown."""
        return choices.parse(self._params)

    def identities(self) -> tuple[str, ...]:
        return (self._session.project,)

    def units(self, cluster: str | None) -> list[Unit]:
        found = _joined(partial(self._unless_off, self._vms.units, cluster), partial(self._tpus.units, cluster))
        return [unit for unit in found if cluster in (None, unit.mark.cluster)]

    def skypilot_units(self) -> list[Unit]:
        return _joined(partial(self._unless_off, self._vms.skypilot_units), self._tpus.skypilot_units)

    def _unless_off(self, read: Callable[..., list[T]], *arguments: object) -> list[T]:
        """Google does not let the API be turned off while a project has anything of Compute Engine's."""
        try:
            return read(*arguments)
        except RefusedError as error:
            if error.code != API_IS_OFF:
                raise
            self._session.warn(f"the Compute Engine API is off, so {self._session.project} has no VMs.")
            return []

    def verify_login(self) -> None:
        call_all(partial(self._vms.units, None), partial(self._tpus.units, None))

    def audit(self, request: Request | None) -> list[Finding]:
        found = list(permissions.audit(self._session, request or Request(), self._choices.over({})))
        try:
            self._prices.probe()
        except FleetError as error:
            found.append(Finding(error, blocks=bool(request and request.max_hourly_cost)))
        if request is None and self._quotas.free_everywhere(ALL_GPUS) <= 0:
            found.append(Finding(self._quotas.shortage(ALL_GPUS, 0, 1)))
        return found

    def audit_order(self, order: Order) -> list[Finding]:
        return list(self._quotas.audit(order)) if _draws_on_quota(Basis.of(order.offer)) else []

    def offers(self, request: Request) -> list[Offer]:
        return offers.read(self._sources, request, self._choices.over(request.inherited))

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        return limits.unsupported_reason(request, offer, self._session.clock.now())

    def why_no_stop(self, offer: Offer) -> str | None:
        basis = Basis.of(offer)
        if not basis.shape.tpu_type:
            return NO_FLEX_START_STOP if basis.choices.flex_start else None
        return why_tpu_cannot_stop(basis.shape.tpu_type.hosts, offer.hardware.spot, basis.choices.queued_resource)

    def was_deleted(self, unit: Unit) -> bool:
        # A preempted TPU stays listed, as failed.
        if "/tpu/" in unit.cloud_id or super().was_deleted(unit):
            return True
        try:
            return bool(unit.cloud_id) and self._vms.has_delete_operation(unit)
        except FleetError:
            return False

    def inherit(self, request: Request, model: Unit) -> Request:
        return facts.inherit(request, model)

    def mismatch(self, request: Request, unit: Unit) -> str | None:
        has_rules = request.ports or request.allowed_cidrs is not None or request.ssh_cidrs is not None
        if has_rules and facts.options(unit).get("manage_firewall") is False:
            return "it was launched with gcp_manage_firewall false, so it has no rules for ports or address ranges"
        return facts.mismatch(request, unit) or self._choices.mismatch(facts.options(unit))

    def open_ports(self, unit: Unit) -> Iterable[PortRange] | None:
        return firewall.open_ports(self._compute, self._site_of(unit))

    def reconcile(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        return firewall.steps(self._compute, request, self._site_of(units[0])) + self._owner_steps(request, units)

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        request = order.request
        compute, basis, is_fast = self._compute, Basis.of(order.offer), request.network_tier == "best"
        shape, is_new = basis.shape, not (units or request.inherited)
        nics = fabric.nics(compute.project, request.name, shape.name, shape.zone) if is_fast else []
        site = firewall.Site(
            order.mark(0), basis.subnet.network if basis.choices.manage_firewall else None, nics, is_new
        )

        def check_quota() -> None:
            if is_new and shape.gpu_type and _draws_on_quota(basis):
                self._quotas.refuse_spent(order)

        __, rules = call_all(check_quota, partial(firewall.steps, compute, request, site))
        steps = [
            *(self._os_login.steps(request.ssh_public_keys) if basis.choices.os_login else []),
            *(fabric.steps(compute, order) if is_fast else []),
            *rules,
            *disks.steps(compute, order),
            *(self._flex_start.steps(order, partial(self._os_login_user, order)) if basis.choices.flex_start else []),
        ]
        return Preparation(steps)

    def _owner_steps(self, request: Request, nodes: Sequence[Unit]) -> list[Step]:
        if not (request.owner and request.take_over):
            return []
        label = {OWNER_LABEL: owner_as_label(request.owner)}
        behind = [one for one in nodes if one.details and label.items() - one.details["labels"].items()]
        writes = [partial(self._keeper(one).set_labels, "change the owner", one, label) for one in behind]
        return [Step(f"change the owner of {len(behind)} node(s)", partial(all_at_once, writes))] if behind else []

    def _site_of(self, unit: Unit) -> firewall.Site:
        machine_type = unit.hardware.instance_type if unit.hardware else ""
        is_fast = unit.details["facts"].get("network_tier") == "best" and machine_type in fabric.LAYOUTS
        nics = (
            fabric.nics(self._session.project, unit.mark.cluster, machine_type, str(unit.place.zone)) if is_fast else []
        )
        network = unit.details["network"] if facts.options(unit).get("manage_firewall", True) else None
        return firewall.Site(replace(unit.mark, rank=0), network, nics, is_new=False)

    def _os_login_user(self, order: Order) -> str | None:
        return self._os_login.user() if Basis.of(order.offer).choices.os_login else None

    def create(self, order: Order) -> Receipt:
        basis, user = Basis.of(order.offer), self._os_login_user(order)
        if basis.choices.flex_start:
            return Receipt(operation=self._flex_start.create(order))
        if basis.shape.tpu_type:
            operation = self._tpus.create(order, user, order.request.wait_timeout or self.capabilities.wait_timeout)
        else:
            operation = self._vms.create(order, user)
        return Receipt(operation=operation and partial(self._has_ended, operation))

    def _has_ended(self, create: Operation) -> bool:
        """One that throttling ended is over: missing nodes are ordered again in a minute."""
        try:
            return create()
        except OperationError as error:
            if error.kind is not Kind.UNAVAILABLE:
                raise
            if not error.is_throttling:  # Some zones answer a stock-out with an internal error.
                raise FleetError(Kind.CAPACITY, error.problem, "Try later, or another zone.", cloud=self.name) from None
            self._session.warn(f"{error.problem}.")
        return True

    def _keeper(self, unit: Unit) -> Vms | tpus.Tpus:
        return self._tpus if unit.details.get("is_tpu") else self._vms

    def terminate(self, unit: Unit) -> Operation | None:
        return self._keeper(unit).terminate(unit)

    def stop(self, unit: Unit) -> Operation | None:
        return self._keeper(unit).stop(unit)

    def start(self, unit: Unit) -> Operation | None:
        return self._keeper(unit).start(unit)

    def rewrite_mark(self, unit: Unit, mark: Mark) -> Operation | None:
        return self._keeper(unit).rewrite_mark(unit, mark)

    def store_size(self, unit: Unit, size: int) -> Operation | None:
        return self._keeper(unit).set_labels(f"label {unit.node_names[0]}", unit, {SIZE_LABEL: str(size)})

    def groups(self, cluster: str | None) -> Sequence[Resource]:
        return _joined(partial(self._unless_off, self._flex_start.groups, cluster), partial(self._tpus.groups, cluster))

    def resources(self, cluster: str | None) -> Sequence[Resource]:
        return self._unless_off(self._resources, cluster)

    def _resources(self, cluster: str | None) -> list[Resource]:
        compute = self._compute
        reads: list[Callable[[Compute], Any]] = [
            *(firewall.own_rules, firewall.host_rules),
            *(fabric.resources, disks.resources, images.resources),
        ]
        own_rules, host_rules, networks, data, copies = map_or_raise(lambda read: read(compute), reads)
        found = [*data, *firewall.resources(compute.project, own_rules + host_rules, networks), *networks, *copies]
        return [resource for resource in found if cluster in (None, resource.mark.cluster)]

    def delete_resource(self, resource: Resource) -> Operation | None:
        if resource.kind == flex_start.REQUEST:
            return self._flex_start.cancel(resource)
        if resource.kind == tpus.QUEUED_RESOURCE:
            return self._tpus.dequeue(resource.cloud_id)
        return self._compute.change(
            f"remove the {resource.kind} {names.last(resource.cloud_id)}", "DELETE", resource.cloud_id
        )

    def images(self, name: str) -> list[Image]:
        return self._unless_off(images.named, self._compute, name)

    def imaging(self, head: Unit, name: str, mark: Mark) -> Step:
        return images.imaging(self._compute, head, name, mark)

    def delete_image(self, image: Image) -> Operation | None:
        return self._compute.change(f"remove the image {image.name}", "DELETE", image.cloud_id)
