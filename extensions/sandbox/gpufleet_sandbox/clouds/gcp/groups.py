"""Instance templates, managed groups and their resize requests, which wait until all VMs can come at once."""

from __future__ import annotations

import copy

from ..base import Record
from ..server import ApiError, Reply, Request
from . import instance_rules as rules
from .capacity import Capacity
from .instances import Instances
from .operations import Operations
from .project import Project
from .wire import (
    LINK,
    REGION,
    ZONE,
    Failure,
    Json,
    Routes,
    api_error,
    check_fields,
    check_name,
    in_use,
    invalid,
    last,
    path_of,
    region_of,
)

_GROUP = f"{ZONE}/(instanceGroupManagers/[^/]+)"
_GROUP_FIELDS = "baseInstanceName description instanceLifecyclePolicy instanceTemplate name targetSize updatePolicy"


class Groups:
    def __init__(self, cloud: Project, capacity: Capacity, instances: Instances, operations: Operations) -> None:
        self._cloud = cloud
        self._capacity = capacity
        self._instances = instances
        self._operations = operations
        self._queue: dict[str, float] = {}  # When each request may first be served.

    def routes(self) -> Routes:
        return {
            f"POST {REGION}/instanceTemplates": self._insert_template,
            f"DELETE {REGION}/(instanceTemplates/[^/]+)": self._delete_template,
            f"POST {ZONE}/instanceGroupManagers": self._insert_group,
            f"DELETE {_GROUP}": self._delete_group,
            f"POST {_GROUP}/deleteInstances": self._delete_members,
            f"POST {_GROUP}/resizeRequests": self._insert_request,
            f"POST {_GROUP}/(resizeRequests/[^/]+)/cancel": self._cancel,
        }

    def _insert_template(self, request: Request, place: str) -> Reply:
        body = check_fields(request.body, "description name properties")
        check_fields(body.get("properties"), rules.PROPERTIES)
        return self._operations.start(request, "insert", self._cloud.add(f"{place}/instanceTemplates", body))

    def _delete_template(self, request: Request, place: str, name: str) -> Reply:
        for path, group in self._cloud.of_kind("instanceGroupManagers").items():
            if group["instanceTemplate"] == f"{LINK}{place}/{name}":
                raise in_use(f"{place}/{name}", path)
        return self._operations.remove(request, f"{place}/{name}")

    def _insert_group(self, request: Request, place: str) -> Reply:
        cloud, body = self._cloud, check_fields(request.body, _GROUP_FIELDS)
        template = cloud.find(path_of(body.get("instanceTemplate", ""), cloud.project))
        if last(template["region"]) != region_of(place) or body.get("targetSize") != 0:
            raise invalid("instanceTemplate", "This emulator takes a template of the region, and a target size of 0")
        if len(check_name("baseInstanceName", body.get("baseInstanceName"))) > 58:
            raise invalid("baseInstanceName", "It is longer than 58 characters")
        self._instances.accept(last(place), template["properties"], 2, is_bare=True)
        path = cloud.add(f"{place}/instanceGroupManagers", body | {"instanceTemplate": template["selfLink"]})
        return self._operations.start(request, "insert", path)

    def _members(self, group: str) -> list[Record]:
        return [record for record in self._instances.live() if record.order.get("group") == group]

    def _delete_group(self, request: Request, place: str, name: str) -> Reply:
        cloud, path = self._cloud, f"{place}/{name}"
        requests = [one for one in cloud.of_kind("resizeRequests") if one.startswith(f"{path}/")]
        for one in requests:
            if cloud.things[one]["state"] in ("CREATING", "ACCEPTED"):
                raise in_use(path, one)
        for record in self._members(path):
            self._instances.destroy(record)
        cloud.later(cloud.change_seconds, lambda: [cloud.things.pop(one, None) for one in requests])
        return self._operations.remove(request, path)

    def _delete_members(self, request: Request, place: str, name: str) -> Reply:
        cloud, path = self._cloud, f"{place}/{name}"
        cloud.find(path)
        members = {cloud.instance_path(record): record for record in self._members(path)}
        named = [path_of(link, cloud.project) for link in check_fields(request.body, "instances")["instances"]]
        if strays := set(named) - members.keys():
            raise api_error(400, "memberNotFound", f"The instance '{min(strays)}' is not a member of '{path}'")
        for one in named:
            self._instances.destroy(members[one])
        return self._operations.start(request, "deleteInstances", path, self._operations.after(0))

    def _properties(self, group: str) -> Json:
        template = self._cloud.find(self._cloud.find(group)["instanceTemplate"].removeprefix(LINK))
        properties: Json = copy.deepcopy(template["properties"])
        return properties

    def _insert_request(self, request: Request, place: str, name: str) -> Reply:
        cloud, group = self._cloud, f"{place}/{name}"
        body = check_fields(request.body, "description instances name requestedRunDuration resizeBy")
        properties, settings = self._properties(group), cloud.find(group)
        faults = {
            "Give either instances or resizeBy": ("instances" in body) == ("resizeBy" in body),
            "The duration must be 10 minutes to 7 days": not 600
            <= int(body.get("requestedRunDuration", {}).get("seconds", 0))
            <= 7 * 86400,
            "Repairs must be off": settings.get("instanceLifecyclePolicy") != {"defaultActionOnFailure": "DO_NOTHING"},
            "The template must not be spot": properties.get("scheduling", {}).get("provisioningModel") == "SPOT",
            "The template must take no reservation": properties.get("reservationAffinity")
            != {"consumeReservationType": "NO_RESERVATION"},
        }
        for why, applies in faults.items():
            if applies:
                raise invalid("resizeRequest", why)
        path = cloud.add(f"{group}/resizeRequests", body | {"state": "CREATING"})
        self._queue[path] = cloud.now() + cloud.change_seconds + cloud.queue_seconds
        cloud.later(cloud.change_seconds, lambda: cloud.things[path].update(state="ACCEPTED"))
        return self._operations.start(request, "insert", path)

    def _cancel(self, request: Request, place: str, group: str, name: str) -> Reply:
        cloud, path = self._cloud, f"{place}/{group}/{name}"
        order = cloud.find(path)
        if order["state"] != "ACCEPTED":
            raise api_error(400, "conditionNotMet", f"A resize request that is {order['state']} cannot be cancelled")
        self._queue.pop(path, None)
        cloud.later(cloud.change_seconds, lambda: order.update(state="CANCELLED"))
        return self._operations.start(request, "cancel", path)

    def serve_queue(self) -> None:
        for path in [path for path, due in self._queue.items() if due <= self._cloud.now()]:
            order = self._cloud.things[path]
            try:
                self._serve(path.rsplit("/", 2)[0], order)
            except ApiError as refused:
                error = {"code": "INVALID_USAGE", "message": refused.reply.body["error"]["message"]}
                order |= {"state": "FAILED", "status": {"error": {"errors": [error]}}}
            if order["state"] != "ACCEPTED":
                del self._queue[path]

    def _serve(self, group: str, order: Json) -> None:
        cloud, zone, properties = self._cloud, last(order["zone"]), self._properties(group)
        base = cloud.things[group]["baseInstanceName"]
        names = [one["name"] for one in order.get("instances", [])]
        names += [f"{base}-{cloud.serial()[-4:]}" for __ in range(order.get("resizeBy", 0))]
        properties.setdefault("metadata", {}).setdefault("items", []).append({"key": "created-by", "value": group})
        limit = {"maxRunDuration": order["requestedRunDuration"], "instanceTerminationAction": "DELETE"}
        properties["scheduling"] = properties.get("scheduling", {}) | limit
        vm = self._instances.accept(zone, properties, len(names), is_bare=True)
        if isinstance(lack := self._capacity.place(zone, vm, len(names)), Failure):
            order["status"] = {"lastAttempt": {"error": {"errors": [{"code": lack.code, "message": lack.message}]}}}
            return
        self._instances.launch(zone, vm, names)
        for record in self._instances.live():
            if record.name in names:
                record.order["group"] = group
        order |= {"state": "SUCCEEDED", "status": {}}
