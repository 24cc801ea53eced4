"""Compute Engine's VMs: listing them, and every write to one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from http import HTTPStatus

from ...base.errors import FleetError, Kind, RefusedError
from ...driver import Operation, Order
from ...http import replies
from ...http.replies import Row
from ...model import skypilot
from ...model.cluster import Unit
from ...model.marks import Mark
from . import facts, names, units
from .api_errors import OperationError
from .basis import Basis
from .client import Compute
from .offers import needs_single_inserts
from .operations import asked_late, in_turn
from .vm_orders import VmOrder, deletion_at


class Vms:
    def __init__(self, compute: Compute) -> None:
        self._compute, self._session = compute, compute.session
        self._starts: dict[str, Operation | None] = {}

    def _rows(self, where: str) -> list[Row]:
        return self._compute.everywhere("list nodes", f"{self._compute.root}/instances", units.VM_FIELDS, where)

    def units(self, cluster: str | None) -> list[Unit]:
        rows = self._rows(f'labels.{names.CLUSTER_LABEL}="{cluster}"' if cluster else f"labels.{names.CLUSTER_LABEL}:*")
        return [units.of_vm(row, mark) for row in rows if (mark := names.node_mark(row["name"], row.get("labels")))]

    def skypilot_units(self) -> list[Unit]:
        return [
            units.of_vm(row, mark, names.SKYPILOT_USER)
            for row in self._rows("labels.ray-cluster-name:*")
            if (
                mark := skypilot.mark_from_labels(row.get("labels"), replies.as_timestamp(row.get("creationTimestamp")))
            )
        ]

    def create(self, order: Order, os_login_user: str | None) -> Operation | None:
        compute, basis = self._compute, Basis.of(order.offer)
        path, action = f"{compute.root}/zones/{basis.shape.zone}/instances", f"create {basis.shape.name} nodes"
        new = tuple(names.node_name(order.mark(rank)) for rank in order.ranks)
        if needs_single_inserts(order.request, basis):
            (rank,) = order.ranks
            operation = compute.create(action, path, VmOrder(compute, order, os_login_user, rank).body(), new)
        else:
            body = {
                "count": str(len(new)),
                "minCount": str(len(new)),
                "perInstanceProperties": {name: {} for name in new},
                "instanceProperties": VmOrder(compute, order, os_login_user).body(),
            }
            operation = compute.create(action, f"{path}/bulkInsert", body, new)
        return operation and _unless_deleted(operation)

    def terminate(self, unit: Unit) -> Operation | None:
        action, path = f"remove {unit.node_names[0]}", unit.details["path"]
        if group := unit.details["group"]:
            # The group must learn of it, or it would count the VM as lost.
            members = f"{path.rsplit('/', 2)[0]}/instanceGroupManagers/{group}/deleteInstances"
            try:
                return self._late(self._compute.write(action, "POST", members, {"instances": [path]}))
            except RefusedError as error:
                if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
                    raise
        return self._late(self._compute.change(action, "DELETE", path))

    def stop(self, unit: Unit) -> Operation | None:
        if any(mount.volume.type == "instance" for mount in unit.mounts):
            self._session.warn("stopping a node erases its local SSDs.")
        if unit.self_destructs:
            self._session.warn("it deletes only running VMs at their expiry. Stopped ones wait for reap or down.")
        query = {"discardLocalSsd": "true"} if unit.details["has_local_ssds"] else {}
        action = f"stop {unit.node_names[0]}"
        return self._late(self._compute.change(action, "POST", f"{unit.details['path']}/stop", None, **query))

    def start(self, unit: Unit) -> Operation | None:
        """A VM that finds no room falls back to stopped, and only the earlier operation tells why."""
        try:
            if earlier := self._starts.get(unit.cloud_id):
                earlier()
        except FleetError as error:
            if error.kind is not Kind.UNAVAILABLE:
                raise
        path = f"{unit.details['path']}/{'resume' if unit.cloud_state == 'SUSPENDED' else 'start'}"
        self._starts[unit.cloud_id] = self._compute.change(f"start {unit.node_names[0]}", "POST", path)
        return self._starts[unit.cloud_id]

    def rewrite_mark(self, unit: Unit, mark: Mark) -> Operation | None:
        """GCP's own date moves first: a run that dies in between must not leave a label that promises more."""
        action, path = f"move the expiry of {unit.node_names[0]}", unit.details["path"]
        scheduling, set_labels = unit.details["scheduling"], partial(self.set_labels, action, unit, mark.labels())
        if "terminationTime" in scheduling and mark.expires_at:
            moved = {**scheduling, **deletion_at(mark.expires_at)}
            return in_turn(self._compute.change(action, "POST", f"{path}/setScheduling", moved), set_labels)
        if facts.options(unit).get("flex_start"):
            self._session.warn("flex-start VMs are deleted 7 days after they started, whatever their expiry.")
        return set_labels()

    def set_labels(self, action: str, unit: Unit, changes: Mapping[str, str]) -> Operation | None:
        body = {"labels": names.relabelled(unit, changes), "labelFingerprint": unit.details["label_fingerprint"]}
        return self._compute.change(action, "POST", f"{unit.details['path']}/setLabels", body)

    def has_delete_operation(self, unit: Unit) -> bool:
        """The zone's operations tell a delete from a preemption, which leaves one of its own."""
        path = f"{self._compute.root}/zones/{unit.place.zone}/operations"
        vm = f"projects/{self._compute.project}/zones/{unit.place.zone}/instances/{unit.cloud_id.partition('/')[2]}"
        where = f'targetLink="https://www.googleapis.com/compute/v1/{vm}"'
        kinds = {
            row.get("operationType") for row in self._compute.rows("list operations", path, "operationType", where)
        }
        return "delete" in kinds and "compute.instances.preempted" not in kinds

    def _late(self, operation: Operation | None) -> Operation | None:
        return asked_late(operation, self._session.clock)


def _unless_deleted(operation: Operation) -> Operation:
    """A VM that is deleted while it starts fails its insert. Listings tell the reconciler all that it needs of that."""

    def is_done() -> bool:
        try:
            return operation()
        except OperationError as error:
            if error.kind is Kind.CAPACITY or not (
                error.reasons <= {"RESOURCE_NOT_FOUND", "UNSUPPORTED_OPERATION"} and "/instances/" in error.problem
            ):
                raise
        return True

    return is_done
