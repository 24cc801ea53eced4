"""Instances that exist: listing them, and changing them. The Search service lags, so it is never asked."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping

from ...base.errors import FleetError, Kind, RefusedError, Scope
from ...driver import Operation
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Host, State, Unit
from . import names, shapes, tags
from .addresses import Addresses, read_addresses
from .api_errors import CLOUD, read_api_error
from .boot_images import login_user
from .client import Client, at, is_gone
from .notes import notes_of

SSH_PORT = 22
MAX_RETAG_TRIES = 3
NO_SPOT_STOP = "preemptible instances cannot be stopped"
STATES = {
    "PROVISIONING": State.PENDING,
    "STARTING": State.PENDING,
    "MOVING": State.PENDING,
    "CREATING_IMAGE": State.PENDING,
    "RUNNING": State.RUNNING,
    "STOPPING": State.STOPPING,
    "STOPPED": State.STOPPED,
    "TERMINATING": State.TERMINATING,
}


class Instances:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._addresses: dict[str, Addresses] = {}  # They last as long as the instance, stopped or not.
        self._last_seen: dict[str, Row] = {}
        self._terminated: set[str] = set()
        self.unexplained: set[str] = set()  # Those that went while starting, and whose cause could not be read.

    def units(self, mark_of: Callable[[Row], marks.Mark | None]) -> list[Unit]:
        """Those to which `mark_of` gives a mark."""
        return self._client.everywhere(lambda region: self._units_in(region, mark_of))

    def _units_in(self, region: str, mark_of: Callable[[Row], marks.Mark | None]) -> list[Unit]:
        listed = self._list(region)
        # A terminated instance stays listed for hours, tags and all.
        ours = [(row, mark) for row in listed if row.get("lifecycleState") != "TERMINATED" and (mark := mark_of(row))]
        due = [row for row, __ in ours if self._lacks_address(row)]
        self._addresses |= read_addresses(self._client, region, due)
        return [self._unit(region, row, mark) for row, mark in ours]

    def _list(self, region: str) -> list[Row]:
        rows = self._client.ours(region, "instances", "/instances")
        self._last_seen |= {row["id"]: row for row in rows}
        return rows

    def _lacks_address(self, row: Row) -> bool:
        known = self._addresses.get(row["id"], Addresses())
        is_known = known.public if notes_of(row).is_public else known.private
        return not is_known and row.get("lifecycleState") not in ("PROVISIONING", "TERMINATING")

    def _unit(self, region: str, row: Row, mark: marks.Mark) -> Unit:
        status, notes = replies.as_text(row.get("lifecycleState")), notes_of(row)
        state, spot = STATES.get(status or "", State.UNKNOWN), bool(row.get("preemptibleInstanceConfig"))
        addresses, shape = self._addresses.get(row["id"], Addresses()), replies.as_text(row.get("shape"))
        image = replies.as_text(replies.as_dict(row.get("sourceDetails")).get("imageId") or row.get("imageId"))
        # A node that should have a public address is not reached through its private one.
        ssh_host = addresses.public if notes.is_public else addresses.public or addresses.private
        user = notes.user or self._user_of(region, image)
        return Unit(
            row["id"],
            mark,
            shapes.place_of(region, row.get("availabilityDomain")),
            state,
            cloud_state=status,
            hosts=(Host(ssh_host, SSH_PORT, user, addresses.public, addresses.private),),
            hardware=shapes.hardware(shape, replies.as_dict(row.get("shapeConfig")), spot=spot) if shape else None,
            hourly_cost=0 if state is State.STOPPED and notes.bills_stopped is False else notes.price,
            owner=replies.as_text(tags.tags_of(row).get(marks.OWNER_LABEL)),
            labels=marks.user_labels(tags.tags_of(row)),
            image=image,
            network_tier="best" if notes.compute_cluster else "standard",
            cluster_size=names.size_in(row.get("displayName"), mark),
            why_no_stop=NO_SPOT_STOP if spot else None,
            why_no_redate="the tags of a preemptible instance are fixed at launch" if spot else None,
            details={"notes": notes, "tags": tags.tags_of(row), "reservation": row.get("capacityReservationId")},
        )

    def _user_of(self, region: str, image_id: str | None) -> str:
        def read() -> str:
            image = self._client.find(region, "an image", at("images", image_id)) if image_id else None
            return (login_user(image) or "opc") if image else "ubuntu"

        return self._client.remember(("user", image_id), read)

    def watch_launch(self, region: str, instance_id: str, work_request: str | None) -> Operation:
        """OCI can accept a launch and then terminate it. This goes by the reconciler's listings, and asks only then."""

        def has_ended() -> bool:
            if instance_id in self._terminated:
                return True
            row = self._last_seen.get(instance_id) or self._client.find(region, "a node", at("instances", instance_id))
            if row and is_gone(row):
                self._raise_cause(region, instance_id, work_request)
            # The cause may be written down only when the instance has gone.
            return not row or row.get("lifecycleState") not in ("PROVISIONING", "STARTING", "TERMINATING")

        return has_ended

    def _raise_cause(self, region: str, instance_id: str, work_request: str | None) -> None:
        self.unexplained.add(instance_id)
        if not work_request:
            return
        try:
            errors = self._client.rows(region, "errors", at("workRequests", work_request, "errors"), key="message")
        except FleetError:
            return  # The reconciler sees for itself that the node is gone.
        self.unexplained.discard(instance_id)
        if errors:
            cause = read_api_error(500, errors[0])
            kind = Kind.QUOTA if cause.kind is Kind.QUOTA else Kind.CAPACITY
            problem = f"a node was terminated while starting: {replies.as_text(cause.message)}"
            raise FleetError(kind, problem, cause.next_step or "Try later.", cloud=CLOUD, scope=Scope.ZONE)

    def terminate(self, unit: Unit) -> None:
        region, path = str(unit.place.region), at("instances", unit.cloud_id)

        def is_listed() -> bool:
            return any(row["id"] == unit.cloud_id and not is_gone(row) for row in self._list(region))

        with _busy_is_passing():
            self._client.delete(region, unit.node_names[0], path, is_listed, query={"preserveBootVolume": "false"})
        self._terminated.add(unit.cloud_id)

    def power(self, unit: Unit, verb: str, action: str) -> None:
        region, path = str(unit.place.region), at("instances", unit.cloud_id)
        with _busy_is_passing():
            self._client.create(region, f"{verb} {unit.node_names[0]}", path, None, query={"action": action})

    def rename(self, unit: Unit, name: str) -> None:
        region, path = str(unit.place.region), at("instances", unit.cloud_id)
        with _busy_is_passing():
            self._client.send(region, f"rename {unit.node_names[0]}", "PUT", path, {"displayName": name})

    def retag(self, unit: Unit, changes: Mapping[str, str]) -> None:
        """An update replaces all tags, so it must not undo one that came in between."""
        region, path, name = str(unit.place.region), at("instances", unit.cloud_id), unit.node_names[0]
        for tries_left in reversed(range(MAX_RETAG_TRIES)):
            row, unchanged = self._client.get(region, name, path)
            wanted = tags.merged(tags.tags_of(row), changes)
            if wanted == tags.tags_of(row):
                return
            try:
                with _busy_is_passing():
                    self._client.send(region, f"tag {name}", "PUT", path, {"freeformTags": wanted}, headers=unchanged)
                return
            except RefusedError as error:
                if error.kind is not Kind.CONFLICT or not tries_left:
                    raise


@contextlib.contextmanager
def _busy_is_passing() -> Iterator[None]:
    """An instance that is between two states refuses writes for a while, and the reconciler should keep trying."""
    try:
        yield
    except RefusedError as error:
        if error.status != 409:
            raise
        raise FleetError(Kind.UNAVAILABLE, error.problem, error.next_step, cloud=CLOUD) from None
