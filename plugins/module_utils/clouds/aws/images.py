"""The images that nodes boot from, and those made from a head."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

from ...base.errors import FleetError, Kind, RefusedError, Scope
from ...driver import Step
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Hardware, Image, Place, State, Unit
from . import tags
from .api_errors import CLOUD
from .client import Client
from .instances import attached_volumes
from .wire import at, text_at

_DEEP_LEARNING = "/aws/service/deeplearning/ami/{processor}/base-oss-nvidia-driver-gpu-ubuntu-%s/latest/ami-id"
_UBUNTU = "/aws/service/canonical/ubuntu/server/%s/stable/current/{debian_processor}/hvm/ebs-%s/ami-id"
# The public parameters that name the newest build of each, in every region.
ALIASES = {
    "deep-learning-24.04": _DEEP_LEARNING % "24.04",
    "deep-learning-22.04": _DEEP_LEARNING % "22.04",
    "ubuntu-24.04": _UBUNTU % ("24.04", "gp3"),
    "ubuntu-22.04": _UBUNTU % ("22.04", "gp2"),
}
# The API never tells an image's user, so its name must.
_USERS = {
    "ubuntu": "ubuntu",
    "debian": "admin",
    "rocky": "rocky",
    "amazon linux|al20[0-9]{2}|amzn|rhel|alma": "ec2-user",
}
_OLD_PYTHONS = {r"ubuntu.*20\.04": "3.8", r"amazon linux 2\b|amzn2-": "3.7"}
_STATES = {"available": State.RUNNING, "pending": State.PENDING, "failed": State.FAILED, "error": State.FAILED}


@dataclass(frozen=True)
class BootImage:
    id: str
    user: str
    is_arm: bool
    root_device: str
    root_gib: int
    other_disks: tuple[str, ...]  # Their devices.
    old_python: str | None


def usual(hardware: Hardware) -> str:
    return "deep-learning-24.04" if hardware.gpu else "ubuntu-24.04"


def named(client: Client, region: str, image: str) -> BootImage | None:
    """By its id, or by its name among the account's own: anybody can publish an image under any name."""
    if re.fullmatch("ami-[0-9a-f]{8,17}", image):
        rows = client.describe(region, "Images", {"image-id": image}, IncludeDeprecated=True)
    else:
        rows = [row for row in _own(client, region, {"name": image}) if row.get("name") == image]
    return next((_boot_image(row) for row in rows if row.get("imageState") == "available"), None)


def newest(client: Client, region: str, alias: str, hardware: Hardware) -> BootImage:
    processors = ("arm64", "arm64") if hardware.is_arm else ("x86_64", "amd64")
    asked = {"Name": ALIASES[alias].format(processor=processors[0], debian_processor=processors[1])}
    action, next_step = f"look up the image {alias}", "Name an image by its id, or allow ssm:GetParameter."
    try:
        image_id = client.ask(
            "ssm", region, action, "GetParameter", asked, lambda reply: str(reply["Parameter"]["Value"])
        )
    except RefusedError as error:
        raise FleetError(error.kind, error.problem, next_step, cloud=CLOUD, scope=Scope.WHOLE_REGION) from None
    if image := named(client, region, image_id):
        return image
    problem = f"the image {alias} is not open to this account in {region}"
    raise FleetError(Kind.UNSUPPORTED, problem, "Name another image.", cloud=CLOUD, scope=Scope.WHOLE_REGION)


def _own(client: Client, region: str, filters: dict[str, str]) -> list[Row]:
    return client.describe(region, "Images", filters, Owner=["self"])


def _boot_image(row: Row) -> BootImage:
    def by_name(table: dict[str, str]) -> str | None:
        return next((one for pattern, one in table.items() if re.search(pattern, str(row.get("name")).lower())), None)

    root = text_at(row, "rootDeviceName") or "/dev/sda1"
    disks = {str(one.get("deviceName")): one for one in replies.as_dicts(row.get("blockDeviceMapping")) if "ebs" in one}
    return BootImage(
        row["imageId"],
        replies.as_text(tags.of(row).get(tags.USER)) or by_name(_USERS) or "ubuntu",
        row.get("architecture") == "arm64",
        root,
        int(replies.number(at(disks.get(root), "ebs", "volumeSize")) or 0),
        tuple(device for device in disks if device != root),
        by_name(_OLD_PYTHONS),
    )


def listed(client: Client, filters: dict[str, str], region: str) -> list[Image]:
    return [
        Image(
            str(text_at(row, "name")),
            row["imageId"],
            row["imageId"],
            Place(CLOUD, region),
            tags.mark_of(row),
            _STATES.get(str(row.get("imageState")), State.UNKNOWN),
            _boot_image(row).root_gib or None,
        )
        for row in _own(client, region, filters)
        if row.get("imageState") != "deregistered"
    ]


def imaging(client: Client, head: Unit, name: str, mark: marks.Mark) -> Step:
    row = head.details["row"]
    data_disks = [device for device in attached_volumes(row) if device != row.get("rootDeviceName")]
    fields = {
        "InstanceId": head.cloud_id,
        "Name": name,
        "BlockDeviceMapping": [{"DeviceName": device, "NoDevice": ""} for device in data_disks],
        **tags.on_creation(mark.labels() | {tags.USER: head.hosts[0].ssh_user or "ubuntu"}, "image", "snapshot"),
    }
    write = partial(client.write, str(head.place.region), "make the image", "CreateImage", fields)

    def create() -> None:
        write(done_if=["InvalidAMIName.Duplicate"])

    warning = f"aws reboots {head.node_names[0]} to make the image, which ends whatever runs there."
    return Step(f"make the image {name}", create, warning if head.state is State.RUNNING else None)


def delete(client: Client, image: Image) -> None:
    # Its snapshots would go on billing.
    fields = {"ImageId": image.cloud_id, "DeleteAssociatedSnapshots": True}
    gone = ("InvalidAMIID.NotFound", "InvalidAMIID.Unavailable")
    client.write(str(image.place.region), "delete the image", "DeregisterImage", fields, done_if=gone)
