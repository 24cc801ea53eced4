"""Making and deleting what a cluster has besides its nodes: keys, networks, rules, groups and disks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ..base.errors import FleetError, Kind, combined
from ..base.parallel import map_keeping_errors
from ..driver import Operation, Order, Step
from ..model import marks
from ..model.cluster import Resource, live
from ..spec.request import Request
from . import launch_notes
from .run import Waiter


def prepare(waiter: Waiter, order: Order) -> Order:
    """Take the steps that come before nodes. Returns the order as `create` needs it."""
    order = replace(order, attempt=next(waiter.run.order_numbers))
    preparation = waiter.driver.prepare(order, live(waiter.run.last_seen[waiter.driver.name]))
    if not waiter.run.check_mode:
        launch_notes.write(waiter.driver, order.request.name, waiter.run.clock.now())
    for step in preparation.steps:
        take(waiter, step)
    return replace(order, prepared=preparation.notes)


def reconcile(waiter: Waiter, request: Request) -> None:
    """Keep a cluster's rules and labels equal to what is asked."""
    units = live(waiter.run.last_seen[waiter.driver.name])
    steps = waiter.driver.reconcile(request, units) if units else []
    for step in steps:
        take(waiter, step)
    if any(step.changes_nodes for step in steps) and not waiter.run.check_mode:
        waiter.read(lambda: waiter.run.observe(waiter.driver), "list the nodes")


def take(waiter: Waiter, step: Step) -> None:
    if step.warning:
        waiter.run.warn(step.warning)
    if waiter.run.act(f"{step.description} on {waiter.driver.name}"):
        waiter.finish(step.run(), step.description)


def delete(waiter: Waiter, resources: Sequence[Resource]) -> None:
    """Delete in the order given, those of one kind side by side. One failure does not spare the rest."""
    errors: list[FleetError] = []
    known = [resource for resource in resources if resource.mark.format <= marks.FORMAT]
    for __, same_kind in groupby(known, key=lambda resource: resource.kind):
        waiter.confirm()
        due = [one for one in same_kind if waiter.run.act(f"remove {_name(one)} on {waiter.driver.name}")]
        # What could not be deleted may hold the later kinds for good, so they get no patience.
        errors += _delete_together(waiter, due, outwait_use=not errors)
    if errors:
        raise combined(errors)


def _delete_together(waiter: Waiter, left: list[Resource], *, outwait_use: bool) -> list[FleetError]:
    """A cloud may call a resource "in use" for a while after its nodes are gone."""
    operations: dict[Resource, Operation] = {}

    def is_deleted(resource: Resource) -> bool:
        operation = operations.pop(resource, None) or waiter.guard.send(
            resource.cloud_id, lambda: waiter.driver.delete_resource(resource)
        )
        if operation is None or operation():
            return True
        operations[resource] = operation
        return False

    errors, last_fault = [], None
    passing = (Kind.UNAVAILABLE, Kind.CONFLICT) if outwait_use else (Kind.UNAVAILABLE,)
    for __ in waiter.polls():
        results = list(
            zip(left, map_keeping_errors(is_deleted, left, waiter.driver.capabilities.concurrency), strict=True)
        )
        left = []
        for resource, result in results:
            if isinstance(result, FleetError) and result.kind not in passing:
                errors.append(result)
            elif result is not True:
                left.append(resource)
                last_fault = result or last_fault
        if not left:
            return errors
        if last_fault:
            waiter.status(f"still trying: {last_fault.problem}")
    return [*errors, waiter.timeout(f"remove {', '.join(map(_name, left))}", last_fault)]


def _name(resource: Resource) -> str:
    return f"{resource.kind} {resource.cloud_id}"
