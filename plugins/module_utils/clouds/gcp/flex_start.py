"""Flex-start: a template, a managed group, and a resize request that queues until all its VMs can come at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus

from ...base.errors import AbortError, FleetError, Kind, RefusedError
from ...base.parallel import map_or_raise
from ...driver import Operation, Order, Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place, Resource
from . import api_errors, names
from .basis import Basis
from .client import Compute
from .names import CLOUD
from .operations import in_turn
from .vm_orders import VmOrder, flex_start_duration

REQUEST = "resize request"
_WAITING = ("CREATING", "ACCEPTED")
_FIELDS = "description,creationTimestamp"


def _errors(holder: object) -> list[Row]:
    return replies.as_dicts(replies.as_dict(replies.as_dict(holder).get("error")).get("errors"))


class FlexStart:
    """Each launch has its own three, named like its first VM."""

    def __init__(self, compute: Compute) -> None:
        self._compute = compute

    def _identity(self, order: Order) -> dict[str, str]:
        mark = order.mark(order.ranks[0])
        return {"name": names.node_name(mark), "description": names.description(mark, self._compute.project)}

    def _groups(self, order: Order) -> str:
        return f"{self._compute.root}/zones/{order.offer.place.zone}/instanceGroupManagers"

    def steps(self, order: Order, os_login_user: Callable[[], str | None]) -> list[Step]:
        compute, identity = self._compute, self._identity(order)
        name, templates = identity["name"], f"{compute.root}/regions/{order.offer.place.region}/instanceTemplates"
        group = identity | {
            "instanceTemplate": f"{templates}/{name}",
            "baseInstanceName": name,
            "targetSize": 0,
            "instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"},
            "updatePolicy": {"type": "OPPORTUNISTIC"},
        }

        def make_template() -> Operation | None:
            body = identity | {"properties": VmOrder(compute, order, os_login_user()).body()}
            return compute.ensure("make the instance template", templates, body)

        is_open_ended = not (order.expires_at and order.offer.self_destructs)
        warning = "GCP deletes flex-start VMs 7 days after they start, boot disks included." if is_open_ended else None
        return [
            Step(f"make the instance template {name}", make_template, warning),
            Step(
                f"make the managed group {name}", lambda: compute.ensure("make the group", self._groups(order), group)
            ),
        ]

    def create(self, order: Order) -> Operation:
        """The request names its VMs, and so gives each its rank."""
        identity, new = self._identity(order), tuple(names.node_name(order.mark(rank)) for rank in order.ranks)
        action, requests = (
            f"get {Basis.of(order.offer).shape.name} nodes by flex-start",
            f"{self._groups(order)}/{new[0]}/resizeRequests",
        )
        duration = flex_start_duration(order, self._compute.session.clock.now())
        body = identity | {"instances": [{"name": name} for name in new], "requestedRunDuration": duration}
        queued = self._compute.create(action, requests, body, new)
        return in_turn(queued, lambda: lambda: self._is_served(action, f"{requests}/{new[0]}"))

    def _is_served(self, action: str, path: str) -> bool:
        row = self._compute.find(action, path, "state,status") or {"state": "CANCELLED"}
        status = replies.as_dict(row.get("status"))
        if row.get("state") == "CANCELLED":
            raise AbortError(
                Kind.CONFLICT, f"could not {action}: somebody cancelled the request", "Run again.", cloud=CLOUD
            )
        if row.get("state") == "FAILED":
            error = api_errors.of_operation(action, _errors(status) or [{"message": f"the request is {row['state']}"}])
            kind = error.kind if _errors(status) and error.kind is not Kind.UNAVAILABLE else Kind.CAPACITY
            raise FleetError(
                kind, error.problem, "Run again.", cloud=CLOUD, scope=error.scope if kind is error.kind else None
            )
        if hindrances := _errors(status.get("lastAttempt")):
            error = api_errors.of_operation(action, hindrances)
            if error.kind is not Kind.CAPACITY:
                self._compute.session.warn(f"the resize request had to wait: {error.problem}.")
        return row.get("state") == "SUCCEEDED"

    def groups(self, cluster: str | None) -> list[Resource]:
        """Waiting requests, groups, templates. A group keeps its template alive, so without one there is none."""
        templates = self._marked("instance template", "instanceTemplates", cluster)
        groups = self._marked("managed group", "instanceGroupManagers", cluster) if templates else []
        return [*(one for waiting in map_or_raise(self._waiting, groups) for one in waiting), *groups, *templates]

    def _marked(self, kind: str, collection: str, cluster: str | None) -> list[Resource]:
        compute, where = self._compute, f'name eq "{cluster or ".+"}-[0-9a-z]{{8}}-[0-9]+"'
        return [
            Resource(
                kind, row["path"], mark, _place(row), created_at=replies.as_timestamp(row.get("creationTimestamp"))
            )
            for row in compute.everywhere(f"list {kind}s", f"{compute.root}/{collection}", _FIELDS, where)
            if (mark := names.described_mark(row, compute.project)) and cluster in (None, mark.cluster)
        ]

    def _waiting(self, group: Resource) -> list[Resource]:
        try:
            rows = self._compute.rows("list resize requests", f"{group.cloud_id}/resizeRequests", "state")
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return []
        waiting = (row["path"] for row in rows if row.get("state") in _WAITING)
        return [replace(group, kind=REQUEST, cloud_id=path, is_waiting=True) for path in waiting]

    def cancel(self, request: Resource) -> Operation | None:
        """Only an accepted request can be cancelled. One that is served meanwhile goes with its group."""
        action, path = "cancel the resize request", request.cloud_id

        def state() -> object:
            return (self._compute.find(action, path, "state") or {}).get("state")

        try:
            cancelling = self._compute.change(action, "POST", f"{path}/cancel")
        except RefusedError as error:
            if error.kind is not Kind.INVALID:
                raise
            if state() in _WAITING:
                raise FleetError(Kind.CONFLICT, error.problem, "Run again.", cloud=CLOUD) from None
            return None
        return in_turn(cancelling, lambda: lambda: state() not in _WAITING)


def _place(row: Row) -> Place:
    return names.place_of(row["scope"]) if "/zones/" in row["path"] else Place(CLOUD, row["scope"])
