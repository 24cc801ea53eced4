"""EBS volumes and machine images."""

from __future__ import annotations

import re

from ...nodes.base import Disk
from ..base import Record, timestamp
from . import wire
from .account import Account, Thing
from .catalogue import zones_of
from .identity import ACCOUNT
from .wire import Actions, Call, Json, bad_value, refuse

ROOT_DEVICE = "/dev/sda1"
_DEEP_LEARNING = "/aws/service/deeplearning/ami/{}/base-oss-nvidia-driver-gpu-ubuntu-{}/latest/ami-id"
_UBUNTU = "/aws/service/canonical/ubuntu/server/{}/stable/current/{}/hvm/ebs-{}/ami-id"


def check_disk(fields: Json, gib: int) -> None:
    iops, throughput = int(fields.get("Iops", 3000)), int(fields.get("Throughput", 125))
    if fields.get("VolumeType", "gp3") != "gp3" or not 1 <= gib <= 65536:
        raise bad_value("The volume's type or size is not supported.")
    if not (3000 <= iops <= min(80000, max(3000, 500 * gib)) and 125 <= throughput <= min(2000, iops / 4)):
        raise bad_value("The ratio of IOPS to size, or of throughput to IOPS, is too high.")


class Storage:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.parameters: dict[tuple[str, str], str] = {}  # SSM's, by region and name.
        self._tokens: dict[tuple[str, str], Json] = {}

    def actions(self) -> Actions:
        return {
            "DescribeVolumes": self._volumes,
            "CreateVolume": self._create_volume,
            "AttachVolume": self._attach,
            "DeleteVolume": self._delete_volume,
            "DescribeImages": self._images,
            "CreateImage": self._create_image,
            "DeregisterImage": self._deregister,
        }

    def publish_images(self, region: str, build: str = "20261201") -> None:
        for release, code_name, disk in (("24.04", "noble", "gp3"), ("22.04", "jammy", "gp2")):
            for architecture, debian in (("x86_64", "amd64"), ("arm64", "arm64")):
                arm = "ARM64 " * (architecture == "arm64")
                name = f"Deep Learning {arm}Base OSS Nvidia Driver GPU AMI (Ubuntu {release}) {build}"
                self.parameters[region, _DEEP_LEARNING.format(architecture, release)] = self.add_image(
                    region, name, architecture, 75
                ).id
                name = f"ubuntu/images/hvm-ssd-{disk}/ubuntu-{code_name}-{release}-{debian}-server-{build}"
                self.parameters[region, _UBUNTU.format(release, debian, disk)] = self.add_image(
                    region, name, architecture, 8
                ).id

    def add_image(
        self, region: str, name: str, architecture: str, gib: int, tags: dict[str, str] | None = None
    ) -> Thing:
        """One with tags is the account's own."""
        view = {
            "name": name,
            "imageState": "available",
            "imageOwnerId": "898082745236" if tags is None else ACCOUNT,
            "architecture": architecture,
            "rootDeviceName": ROOT_DEVICE,
            "blockDeviceMapping": [
                {"deviceName": ROOT_DEVICE, "ebs": {"volumeSize": gib, "deleteOnTermination": True}},
                {"deviceName": "/dev/sdb", "virtualName": "ephemeral0"},
            ],
        }
        return self._account.add("ami", region, "imageId", view, tags)

    def parameter(self, call: Call) -> Json:
        if (value := self.parameters.get((call.region, call.fields.get("Name", "")))) is None:
            raise refuse("ParameterNotFound", "", service="ssm")
        return {"Parameter": {"Name": call.fields["Name"], "Type": "String", "Value": value}}

    def add_volume(self, region: str, zone: str, gib: int, tags: dict[str, str], **more: object) -> Thing:
        view = {
            "size": gib,
            "availabilityZone": zone,
            "volumeType": "gp3",
            "createTime": timestamp(self._account.now()),
        }
        return self._account.add("vol", region, "volumeId", view | {"attachmentSet": [], **more}, tags)

    def plug_in(self, volume: Thing, record: Record, device: str, *, goes_with_it: bool = False) -> None:
        link = {"volumeId": volume.id, "status": "attached", "deleteOnTermination": goes_with_it}
        volume.view["attachmentSet"] = [link | {"instanceId": record.id, "device": device}]
        record.order["disks"].append({"deviceName": device, "ebs": link})

    def let_go(self) -> None:
        """Of the disks of instances that are gone."""
        for volume in self._account.every("vol"):
            for link in [one for one in volume.view["attachmentSet"] if not self._account.is_alive(one["instanceId"])]:
                volume.view["attachmentSet"] = []
                if link["deleteOnTermination"]:
                    self._account.remove(volume)

    def _volume_view(self, volume: Thing) -> Json:
        is_new = self._account.now() < volume.created_at + self._account.change_seconds
        return volume.shown | {
            "status": "in-use" if volume.view["attachmentSet"] else "creating" if is_new else "available"
        }

    def _volumes(self, call: Call) -> Json:
        self.let_go()
        views = wire.filtered(call, map(self._volume_view, self._account.visible("vol", call.region)), status="status")
        return self._account.paged(call, "volumeSet", views, 500)

    def _create_volume(self, call: Call) -> Json:
        zone, gib, token = (
            call.required("AvailabilityZone"),
            int(call.required("Size")),
            call.fields.get("ClientToken", ""),
        )
        if zone not in zones_of(call.region) or len(token) > 64:
            raise bad_value("The zone or the client token is invalid.")
        check_disk(call.fields, gib)
        if (call.region, token) in self._tokens:
            return self._tokens[call.region, token]
        speed = {"iops": call.fields.get("Iops", 3000), "throughput": call.fields.get("Throughput", 125)}
        view = self._volume_view(
            self.add_volume(call.region, zone, gib, wire.tags_by_kind(call, "volume")["volume"], **speed)
        )
        self._tokens.update({(call.region, token): view} if token else {})
        return view

    def _attach(self, call: Call) -> Json:
        self.let_go()
        volume, device = self._account.find(call, "vol", call.required("VolumeId")), call.required("Device")
        record = self._account.instance(call, call.required("InstanceId"))
        if volume.view["attachmentSet"]:
            raise refuse("VolumeInUse", f"{volume.id} is already attached to an instance")
        if record.status not in ("running", "stopped") or self._volume_view(volume)["status"] != "available":
            raise refuse("IncorrectState", "The instance is not 'running', or the volume is not 'available'.")
        if volume.view["availabilityZone"] != record.order["zone"]:
            raise refuse(
                "InvalidVolume.ZoneMismatch", "The volume is not in the same availability zone as the instance"
            )
        if not re.fullmatch("/dev/(sd|xvd)[b-z]", device) or any(
            one["deviceName"] == device for one in record.order["disks"]
        ):
            raise bad_value(f"Invalid value '{device}' for unixDevice. Attachment point is invalid or already in use")
        self.plug_in(volume, record, device)
        link = f"/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_{volume.id.replace('-', '')}"
        record.machines[0].attach(Disk(link, volume.id, volume.view["size"]))
        return {**volume.view["attachmentSet"][0], "status": "attaching"}

    def _delete_volume(self, call: Call) -> Json:
        self.let_go()
        volume = self._account.find(call, "vol", call.required("VolumeId"))
        if volume.view["attachmentSet"]:
            raise refuse("VolumeInUse", f"Volume {volume.id} is currently attached")
        self._account.remove(volume)
        self._account.nodes.drop_disk(volume.id)
        return {"return": True}

    def _images(self, call: Call) -> Json:
        owners = [ACCOUNT if owner == "self" else owner for owner in call.fields.get("Owner", ())]
        views = [
            image.shown
            | ({"imageState": "pending"} if self._account.now() < image.created_at + self._account.boot_seconds else {})
            for image in self._account.visible("ami", call.region)
            if not owners or image.view["imageOwnerId"] in owners
        ]
        return {"imagesSet": wire.filtered(call, views, image_id="imageId", name="name")}

    def _create_image(self, call: Call) -> Json:
        record, name = self._account.instance(call, call.required("InstanceId")), call.required("Name")
        tags = wire.tags_by_kind(call, "image", "snapshot")
        if not 3 <= len(name) <= 128:
            raise refuse("InvalidAMIName.Malformed", "AMI names must be between 3 and 128 characters long")
        if any(
            (one.view["name"], one.view["imageOwnerId"]) == (name, ACCOUNT)
            for one in self._account.every("ami", call.region)
        ):
            raise refuse("InvalidAMIName.Duplicate", f"AMI name {name} is already in use")
        left_out = [one["DeviceName"] for one in call.fields.get("BlockDeviceMapping", ()) if "NoDevice" in one]
        image = self.add_image(call.region, name, record.order["architecture"], 0, tags["image"])
        image.view["blockDeviceMapping"] = []
        for disk in (one for one in record.order["disks"] if one["deviceName"] not in left_out):
            size = self._account.things["vol"][disk["ebs"]["volumeId"]].view["size"]
            snapshot = self._account.add("snap", call.region, "snapshotId", {}, tags["snapshot"])
            ebs = {
                "snapshotId": snapshot.id,
                "volumeSize": size,
                "deleteOnTermination": disk["ebs"]["deleteOnTermination"],
            }
            image.view["blockDeviceMapping"].append({"deviceName": disk["deviceName"], "ebs": ebs})
        return {"imageId": image.id}

    def _deregister(self, call: Call) -> Json:
        image = self._account.find(call, "ami", call.required("ImageId"))
        self._account.remove(image)
        for disk in image.view["blockDeviceMapping"] if call.fields.get("DeleteAssociatedSnapshots") == "true" else ():
            self._account.things.get("snap", {}).pop(disk.get("ebs", {}).get("snapshotId"), None)
        return {"return": True}
