"""Listing, stopping, tagging and terminating instances."""

from __future__ import annotations

from itertools import groupby

from ..base import Record, timestamp
from . import wire
from .account import Account
from .capacity import out_of_stock
from .identity import ACCOUNT
from .launching import Launcher
from .storage import ROOT_DEVICE
from .wire import Actions, Call, Json, refuse

BY_A_PERSON = "Client.UserInitiatedShutdown: User initiated shutdown"
_STATE_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80}


class Instances:
    def __init__(self, account: Account, launcher: Launcher) -> None:
        self._account, self._launcher = account, launcher

    def actions(self) -> Actions:
        return {
            "RunInstances": self._run,
            "DescribeInstances": self._describe,
            "TerminateInstances": self._terminate,
            "StopInstances": self._stop,
            "StartInstances": self._start,
            "CreateTags": self._tag,
        }

    def _view(self, record: Record) -> Json:
        order, is_there = record.order, record.status != self._account.gone
        machine = record.machines[0] if record.machines and is_there else None
        is_public = order.get("has_elastic_ip") or (
            order["has_public_ip"] and record.started_at and record.status != "stopped"
        )
        cause = order.get("end") if record.status in ("stopping", "stopped", "shutting-down", "terminated") else None
        private_ip = machine and machine.address
        cards = [order["interfaces"][0] | {"privateIpAddress": private_ip}, *order["interfaces"][1:]]
        return {
            "instanceId": record.id,
            "imageId": order["image"],
            "instanceState": _state(record.status),
            "stateReason": cause and {"code": cause.partition(":")[0], "message": cause},
            "amiLaunchIndex": order["launch_index"],
            "instanceType": order["type"],
            "launchTime": timestamp(record.created_at),
            "placement": {"availabilityZone": order["zone"], "groupName": order["placement_group"] or ""},
            "subnetId": order["subnet"]["subnetId"] if is_there else None,
            "vpcId": order["subnet"]["vpcId"] if is_there else None,
            "privateIpAddress": private_ip,
            "ipAddress": machine.ssh_host if machine and is_public else None,
            "architecture": order["architecture"],
            "rootDeviceName": ROOT_DEVICE,
            "blockDeviceMapping": order["disks"] if is_there else [],
            "groupSet": [{"groupId": group} for group in order["groups"] if is_there],
            "networkInterfaceSet": cards[::-1] if is_there else [],
            "instanceLifecycle": order["market"],
            "capacityReservationId": order["reservation"],
            "iamInstanceProfile": order["profile"] and {"arn": order["profile"]},
            "tagSet": wire.tag_set(order["tags"]),
        }

    def _launch_view(self, views: list[Json]) -> Json:
        """The order within a launch means nothing."""
        launch = self._account.records.get(views[0]["instanceId"])
        return {
            "reservationId": launch.order["launch"] if launch else "r-0",
            "ownerId": ACCOUNT,
            "instancesSet": views[::-1],
        }

    def _run(self, call: Call) -> Json:
        return self._launch_view(list(map(self._view, self._launcher.launch(call))))

    def _describe(self, call: Call) -> Json:
        if "InstanceId" in call.fields and "MaxResults" in call.fields:
            raise wire.bad_combination("The parameter instancesSet cannot be used with the parameter maxResults")
        named = [self._account.instance(call, one) for one in call.fields.get("InstanceId", ())]
        records = named or [one for one in self._account.listed() if one.order["region"] == call.region]
        views, token = wire.page(
            call, wire.filtered(call, map(self._view, records), instance_id="instanceId"), 1000, self._account.page_size
        )
        launches = groupby(views, key=lambda view: self._account.records[view["instanceId"]].order["launch"])
        return {"reservationSet": [self._launch_view(list(its)) for __, its in launches], "nextToken": token}

    def _named(self, call: Call, *states: str) -> list[Record]:
        """One bad id fails the whole call."""
        records = [self._account.instance(call, one) for one in call.required("InstanceId")]
        for record in records if states else ():
            if record.status not in states:
                raise refuse(
                    "IncorrectInstanceState", f"The instance '{record.id}' is not in a state that allows this."
                )
        return records

    def _terminate(self, call: Call) -> Json:
        records = self._named(call)
        for record in records:
            if record.status not in ("shutting-down", "terminated"):
                self._account.transition(record, "shutting-down", "terminated", self._account.change_seconds)
                record.order["end"] = BY_A_PERSON
        return _changes(records)

    def _stop(self, call: Call) -> Json:
        records = self._named(call, "running", "stopping", "stopped")
        if any(record.order["market"] == "spot" for record in records):
            raise refuse(
                "UnsupportedOperation", "You can't stop a Spot Instance that has a one-time Spot Instance request."
            )
        for record in (one for one in records if one.status == "running"):
            self._account.transition(record, "stopping", "stopped", self._account.change_seconds)
            record.order["end"] = BY_A_PERSON
        return _changes(records)

    def _start(self, call: Call) -> Json:
        records = self._named(call, "stopped", "pending", "running")
        for record in (one for one in records if one.status == "stopped"):
            if record.pool in self._account.stock and self._account.free_gpus(record.pool) < 0:
                raise out_of_stock(record.order["type"])
            if record.order["has_public_ip"]:
                record.machines[0].new_public_address()
            record.machines[0].power_on()
            record.order.pop("end", None)
            self._account.transition(record, "pending", "running", self._account.boot_seconds)
        return _changes(records)

    def _tag(self, call: Call) -> Json:
        def tags_of(its_id: str) -> dict[str, str]:
            kind = its_id.partition("-")[0]
            return (
                self._account.instance(call, its_id).order["tags"]
                if kind == "i"
                else self._account.find(call, kind, its_id).tags
            )

        for tags in list(map(tags_of, call.required("ResourceId"))):
            tags.update(wire.checked_tags(call.required("Tag"), tags))
        return {"return": True}


def _state(name: str) -> Json:
    return {"code": _STATE_CODES.get(name, 272), "name": name}


def _changes(records: list[Record]) -> Json:
    return {"instancesSet": [{"instanceId": one.id, "currentState": _state(one.status)} for one in records]}
