"""TPU VMs, made directly or through a queued resource. A slice is one node to GCP, and one unit to us."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from ...base.errors import AbortError, FleetError, Kind, OutageError, RefusedError
from ...base.parallel import map_keeping_errors
from ...driver import Operation, Order
from ...http import replies
from ...http.replies import Row
from ...model import skypilot
from ...model.cluster import Resource, Unit
from ...model.marks import Mark
from ...spec.request import Request
from . import api_errors, disks, facts, names, units
from .basis import Basis
from .client import Compute
from .machines import Shape, tpu_shape
from .names import CLOUD, last, place_of
from .operations import in_turn
from .tpu_api import TpuApi
from .vm_orders import SCOPES

QUEUED_RESOURCE = "queued resource"
_WAITING = ("CREATING", "ACCEPTED", "WAITING_FOR_RESOURCES", "PROVISIONING")
_ENDED = ("FAILED", "SUSPENDING", "SUSPENDED")


def _state(queued: Row) -> Row:
    return replies.as_dict(queued.get("state"))


class Tpus:
    def __init__(self, compute: Compute, *, is_in_use: bool) -> None:
        self._compute, self._api, self._is_in_use = compute, TpuApi(compute.session), is_in_use

    def _everywhere(self, action: str, kind: str) -> list[Row]:
        """A project whose TPU API is off has no TPUs. Any other refusal leaves them unknown."""
        try:
            return self._api.rows(action, f"{self._api.root}/-/{kind}") if self._is_in_use else []
        except OutageError as error:
            next_step = f"{error.next_step} If you rent no TPUs, set gcp_use_tpu_api to false."
            raise OutageError(error.kind, error.problem, next_step, cloud=CLOUD) from None
        except RefusedError as error:
            if error.code == api_errors.API_IS_OFF:
                self._is_in_use = False
                return []
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            next_step = "Grant roles/tpu.viewer, or set gcp_use_tpu_api to false if you rent no TPUs."
            raise FleetError(Kind.AUTH, error.problem, next_step, cloud=CLOUD) from None

    def units(self, cluster: str | None) -> list[Unit]:
        marked = ((row, names.node_mark(last(row["name"]), row.get("labels"))) for row in self._nodes())
        return [units.of_tpu(row, mark) for row, mark in marked if mark and cluster in (None, mark.cluster)]

    def skypilot_units(self) -> list[Unit]:
        return [
            units.of_tpu(row, mark, names.SKYPILOT_USER)
            for row in self._nodes()
            if (mark := skypilot.mark_from_labels(row.get("labels"), replies.as_timestamp(row.get("createTime"))))
        ]

    def _nodes(self) -> list[Row]:
        return self._everywhere("list TPUs", "nodes")

    def shapes(self, request: Request) -> list[Shape]:
        def in_zone(zone: str) -> list[Shape]:
            try:
                rows = self._api.rows(action, f"{self._api.root}/{zone}/acceleratorTypes")
            except RefusedError as error:
                if error.status != HTTPStatus.FORBIDDEN:  # Which is a zone that is closed to the project.
                    raise
                return []
            return [shape for row in rows if (shape := tpu_shape(last(row["name"]), zone)).tpu_type]

        action = "list TPU types"
        if not self._is_in_use:
            next_step = f"{api_errors.how_to_enable('tpu', self._compute.project)} Leave gcp_use_tpu_api out."
            raise FleetError(Kind.UNSUPPORTED, "the TPU API is off", next_step, cloud=CLOUD)
        zones = [last(row["name"]) for row in self._api.rows(action, self._api.root)]
        asked = [zone for zone in zones if any(place.contains(place_of(zone)) for place in request.places)]
        found = dict(zip(asked or zones, map_keeping_errors(in_zone, asked or zones), strict=True))
        errors = {zone: error for zone, error in found.items() if isinstance(error, FleetError)}
        for zone, error in errors.items():
            if error.kind is not Kind.UNAVAILABLE or len(errors) == len(found):
                raise error
            self._compute.session.warn(f"the TPUs of {zone} are left out: {error.problem}.")
        return [shape for shapes in found.values() if isinstance(shapes, list) for shape in shapes]

    def create(self, order: Order, os_login_user: str | None, patience: int) -> Operation | None:
        basis, name = Basis.of(order.offer), names.node_name(order.mark(order.ranks[0]))
        parent, action = f"{self._api.root}/{basis.shape.zone}", f"create a {basis.shape.name}"
        node, is_spot = self._node(order, basis, os_login_user), order.offer.hardware.spot
        if not basis.choices.node_service_account:
            self._compute.session.warn(
                "a TPU always has a service account: the project's default one, unless gcp_node_service_account is set."
            )
        if not basis.choices.queued_resource:
            return self._api.create(
                action, f"{parent}/nodes", node | {"schedulingConfig": {"spot": is_spot}}, nodeId=name
            )
        # The order lapses by itself, should this run die while it waits.
        body = {
            "tpu": {"nodeSpec": [{"parent": parent, "nodeId": name, "node": node}]},
            "queueingPolicy": {"validUntilDuration": f"{patience}s"},
            **({"spot": {}} if is_spot else {}),
        }
        queued = self._api.create(action, f"{parent}/queuedResources", body, queuedResourceId=name)
        return in_turn(queued, lambda: lambda: self._is_served(action, f"{parent}/queuedResources/{name}"))

    def _node(self, order: Order, basis: Basis, os_login_user: str | None) -> dict[str, Any]:
        request, tpu, account = order.request, basis.shape.tpu_type, basis.choices.node_service_account
        network = {"network": basis.subnet.network, "subnetwork": basis.subnet.path}
        node = {
            "acceleratorType": str(tpu),
            "runtimeVersion": request.image or (tpu and tpu.runtime),
            "networkConfig": {**network, "enableExternalIps": basis.choices.public_ip},
            "labels": names.machine_labels(order),
            "tags": [names.cluster_tag(request.name, self._compute.project)],
            "metadata": facts.metadata(order, os_login_user, disks.mounts(request, basis)),
            "dataDisks": [
                {"sourceDisk": disks.source(self._compute, basis, volume, 0), "mode": volume.mode.upper()}
                for volume in request.volumes
            ],
            "serviceAccount": account not in (None, "default") and {"email": account, "scope": SCOPES},
        }
        return {field: value for field, value in node.items() if value}

    def _is_served(self, action: str, path: str) -> bool:
        state = _state(self._api.find(action, path) or {"state": {"state": "DELETING"}})
        if state.get("state") == "DELETING":
            raise AbortError(
                Kind.CONFLICT, f"could not {action}: somebody deleted its order", "Run again.", cloud=CLOUD
            )
        if state.get("state") in _ENDED:
            cause = replies.as_dict(replies.as_dict(state.get("failedData")).get("error"))
            error = api_errors.of_tpu_operation(
                action, cause or {"code": 8, "message": f"its order is {state['state']}"}
            )
            # An order has one try, so a passing fault ends it as surely as a full zone does.
            raise FleetError(Kind.CAPACITY, error.problem, cloud=CLOUD) if error.kind is Kind.UNAVAILABLE else error
        return state.get("state") == "ACTIVE"

    def groups(self, cluster: str | None) -> list[Resource]:
        found = []
        for row in self._everywhere("list queued TPUs", "queuedResources"):
            spec = next(iter(replies.as_dicts(replies.as_dict(row.get("tpu")).get("nodeSpec"))), {})
            mark = names.node_mark(last(row["name"]), replies.as_dict(spec.get("node")).get("labels"))
            if mark and cluster in (None, mark.cluster):
                place, made_at = place_of(row["name"].split("/")[3]), replies.as_timestamp(row.get("createTime"))
                is_waiting = _state(row).get("state") in _WAITING
                found.append(
                    Resource(QUEUED_RESOURCE, row["name"], mark, place, created_at=made_at, is_waiting=is_waiting)
                )
        return found

    def dequeue(self, path: str) -> Operation | None:
        """Takes its node along."""
        return self._api.change(f"remove the queued resource {last(path)}", "DELETE", path, force="true")

    def terminate(self, unit: Unit) -> Operation | None:
        order = unit.details["queued_resource"]
        path = f"{unit.details['path'].rsplit('/', 2)[0]}/queuedResources/{last(order)}"
        action = f"remove {unit.node_names[0]}"
        return (self.dequeue(path) if order else None) or self._api.change(action, "DELETE", unit.details["path"])

    def stop(self, unit: Unit) -> Operation | None:
        return self._api.change(f"stop {unit.node_names[0]}", "POST", f"{unit.details['path']}:stop", {})

    def start(self, unit: Unit) -> Operation | None:
        return self._api.change(f"start {unit.node_names[0]}", "POST", f"{unit.details['path']}:start", {})

    def rewrite_mark(self, unit: Unit, mark: Mark) -> Operation | None:
        return self.set_labels(f"move the expiry of {unit.node_names[0]}", unit, mark.labels())

    def set_labels(self, action: str, unit: Unit, changes: Mapping[str, str]) -> Operation | None:
        body = {"labels": names.relabelled(unit, changes)}
        return self._api.change(action, "PATCH", unit.details["path"], body, updateMask="labels")
