"""RunInstances."""

from __future__ import annotations

import base64
import binascii
import copy
import re

from ...nodes.base import Disk, MachineSpec
from ..base import Record, cloud_init_keys
from . import wire
from .account import Account, Thing, new_id
from .capacity import Capacity
from .catalogue import TYPES, InstanceType
from .identity import ACCOUNT
from .network import Network
from .storage import Storage, check_disk
from .wire import Call, Json, bad_combination, bad_value, refuse

DEEP_LEARNING_SCRATCH = "/opt/dlami/nvme"


class Launcher:
    def __init__(self, account: Account, network: Network, storage: Storage, capacity: Capacity) -> None:
        self._account, self._network, self._storage, self._capacity = account, network, storage, capacity
        self._tokens: dict[tuple[str, str], tuple[Json, list[Record]]] = {}
        self.instance_profiles = {"gpu-node"}

    def launch(self, call: Call) -> list[Record]:
        cards, token = call.required("NetworkInterface"), call.fields.get("ClientToken", "")
        if "SubnetId" in call.fields or "SecurityGroupId" in call.fields:
            raise bad_combination("Network interfaces and an instance-level subnet or groups may not both be specified")
        subnet = self._account.find(call, "subnet", cards[0].get("SubnetId", ""))
        zone = subnet.view["availabilityZone"]
        if len(token) > 64 or not token.isascii():
            raise bad_value("The client token is too long, or not ASCII.")
        if token and (earlier := self._tokens.get((zone, token))):
            if earlier[0] != call.fields:
                raise refuse("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent.")
            return earlier[1]
        records = self._launch_anew(call, subnet, zone)
        self._tokens[zone, token] = call.fields, records
        return records

    def _launch_anew(self, call: Call, subnet: Thing, zone: str) -> list[Record]:
        account, kind = self._account, TYPES.get(call.required("InstanceType"))
        image, count = account.find(call, "ami", call.required("ImageId")), int(call.required("MaxCount"))
        if (
            kind is None
            or image.view["architecture"] != kind.architecture
            or not 0 < int(call.required("MinCount")) <= count
        ):
            raise bad_value("The instance type is unknown or does not fit the image, or the counts are invalid.")
        if zone not in kind.zones(call.region):
            raise refuse("Unsupported", f"Your requested instance type ({kind.name}) is not supported in {zone}.")
        market = _market(call)
        tags = wire.tags_by_kind(
            call, "instance", "volume", "network-interface", *["spot-instances-request"] * (market == "spot")
        )
        disks, user_data = _disks(call, image), _user_data(call)
        order = {
            "region": call.region,
            "zone": zone,
            "type": kind.name,
            "architecture": kind.architecture,
            "image": image.id,
            "subnet": subnet.view,
            "market": market,
            "tags": tags["instance"],
            "launch": new_id("r"),
            "request": call.fields,
            "groups": self._groups(call, subnet),
            "has_public_ip": _has_public_ip(call, kind, subnet),
            "placement_group": self._placement_group(call, zone, market),
            "profile": self._profile(call),
            "reservation": self._capacity.claim(call, kind, zone, market, count),
        }
        return [
            self._start(copy.deepcopy(order) | {"launch_index": index}, subnet, image, user_data, disks, tags["volume"])
            for index in range(count)
        ]

    def _start(
        self,
        order: Json,
        subnet: Thing,
        image: Thing,
        user_data: str,
        disks: dict[str, Json],
        disk_tags: dict[str, str],
    ) -> Record:
        account, kind, instance_id = self._account, TYPES[order["type"]], new_id("i")
        order["disks"], order["interfaces"] = (
            [],
            [
                {
                    "networkInterfaceId": new_id("eni"),
                    "interfaceType": card.get("InterfaceType", "interface"),
                    "attachment": {
                        "deviceIndex": card["DeviceIndex"],
                        "networkCardIndex": card.get("NetworkCardIndex", 0),
                    },
                }
                for card in order["request"]["NetworkInterface"]
            ],
        )
        pool = order["reservation"] or f"{order['zone']}/{kind.name}"
        record = Record(instance_id, order["tags"].get("Name", ""), "pending", pool, kind.weight, account.now(), order)
        is_deep_learning = image.view["name"].startswith("Deep Learning")
        ssds = (
            Disk(f"/dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_AWS{n}", f"{instance_id}-{n}", 1)
            for n in range(kind.ssds)
        )
        spec = MachineSpec(
            "ec2-user" if re.search("al20|Amazon Linux", image.view["name"]) else "ubuntu",
            cloud_init_keys(user_data),
            f"NVIDIA {kind.gpu}",
            int(kind.gpus),
            private_network=True,
            public_address=self._network.is_public(subnet),
            standard_port=True,
            disks=() if is_deep_learning else tuple(ssds),
            mounted_folders=(DEEP_LEARNING_SCRATCH,) * bool(is_deep_learning and kind.ssds),
        )
        account.rent(record, spec, 1)
        if any(status == account.gone for __, status in record.upcoming):
            order["end"] = "Server.InsufficientInstanceCapacity: Insufficient capacity to satisfy instance request"
        for device, ebs in disks.items():
            volume = self._storage.add_volume(order["region"], order["zone"], int(ebs["VolumeSize"]), dict(disk_tags))
            self._storage.plug_in(volume, record, device, goes_with_it=ebs["DeleteOnTermination"] == "true")
        return record

    def _groups(self, call: Call, subnet: Thing) -> list[str]:
        ids = {one for card in call.fields["NetworkInterface"] for one in card.get("SecurityGroupId", ())}
        if any(self._account.find(call, "sg", one).view["vpcId"] != subnet.view["vpcId"] for one in ids):
            raise refuse("InvalidParameter", "The security group and the subnet belong to different networks.")
        return sorted(ids)

    def _placement_group(self, call: Call, zone: str, market: str | None) -> str | None:
        if name := call.fields.get("Placement", {}).get("GroupName"):
            self._network.placement_group(call, name)
            if market == "capacity-block" or any(
                one.order["zone"] != zone for one in self._network.placed_in(call.region, name)
            ):
                raise bad_combination("The placement group is in another zone, or cannot go with a Capacity Block.")
        return str(name) if name else None

    def _profile(self, call: Call) -> str | None:
        if not (asked := call.fields.get("IamInstanceProfile")):
            return None
        name = asked.get("Name") or asked["Arn"].rpartition("/")[2]
        if name not in self.instance_profiles:
            raise bad_value(
                f"Value ({name}) for parameter iamInstanceProfile is invalid. Invalid IAM Instance Profile name"
            )
        return f"arn:aws:iam::{ACCOUNT}:instance-profile/{name}"


def _market(call: Call) -> str | None:
    options = call.fields.get("InstanceMarketOptions", {})
    spot = options.get("SpotOptions", {})
    if (
        spot.get("SpotInstanceType", "one-time") != "one-time"
        or spot.get("InstanceInterruptionBehavior", "terminate") != "terminate"
    ):
        raise bad_combination("This emulator knows only one-time spot requests, which terminate.")
    return str(options["MarketType"]) if options else None


def _user_data(call: Call) -> str:
    try:
        decoded = base64.b64decode(call.fields.get("UserData", ""), validate=True)
    except binascii.Error:
        raise bad_value("Invalid BASE64 encoding of user data.") from None
    if len(decoded) > 16384:
        raise bad_value("User data is limited to 16384 bytes")
    return decoded.decode(errors="replace")


def _disks(call: Call, image: Thing) -> dict[str, Json]:
    """By device. A name that the image does not have adds a disk."""
    of_image = {one["deviceName"]: one["ebs"] for one in image.view["blockDeviceMapping"] if "ebs" in one}
    disks = {
        device: {"VolumeSize": ebs["volumeSize"], "DeleteOnTermination": str(ebs["deleteOnTermination"]).lower()}
        for device, ebs in of_image.items()
    }
    for mapping in call.fields.get("BlockDeviceMapping", ()):
        device = mapping["DeviceName"]
        ebs = disks[device] = disks.get(device, {"VolumeSize": 0, "DeleteOnTermination": "false"}) | mapping.get(
            "Ebs", {}
        )
        if int(ebs["VolumeSize"]) < of_image.get(device, {}).get("volumeSize", 1):
            raise refuse(
                "InvalidBlockDeviceMapping", f"Volume of size {ebs['VolumeSize']}GB is smaller than its snapshot"
            )
        check_disk(ebs, int(ebs["VolumeSize"]))
    return disks


def _has_public_ip(call: Call, kind: InstanceType, subnet: Thing) -> bool:
    """Checks the cards too."""
    cards = call.fields["NetworkInterface"]
    slots = [(int(card.get("NetworkCardIndex", 0)), int(card["DeviceIndex"])) for card in cards]
    with_efa = [
        slot for slot, card in zip(slots, cards, strict=True) if card.get("InterfaceType", "").startswith("efa")
    ]
    if len(set(slots)) < len(slots) or slots[0] != (0, 0) or max(slots)[0] >= kind.network_cards:
        raise bad_value("Each interface needs a card and a device index of its own, starting with 0 and 0.")
    lacks_efa = kind.network_cards > kind.efa_cards and any(card == 0 for card, __ in with_efa)
    if len(with_efa) > kind.efa_cards or lacks_efa or cards[0].get("InterfaceType") == "efa-only":
        raise bad_value(f"{kind.name} does not support that layout of EFA interfaces.")
    if cards[1:] and any("AssociatePublicIpAddress" in card for card in cards):
        raise bad_combination("associatePublicIPAddress cannot be specified with multiple network interfaces.")
    return (
        not cards[1:] and cards[0].get("AssociatePublicIpAddress", str(subnet.view["defaultForAz"]).lower()) == "true"
    )
