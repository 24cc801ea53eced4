"""Images made from a cluster's head."""

from __future__ import annotations

from ...base.errors import FleetError, Kind
from ...driver import Operation, Step
from ...http import replies
from ...model.cluster import Image, Place, State, Unit
from ...model.marks import Mark
from . import tags
from .api_errors import CLOUD
from .boot_images import size_in_gb
from .client import Client, at, is_gone

STATES = {
    "AVAILABLE": State.RUNNING,
    "EXPORTING": State.RUNNING,
    "PROVISIONING": State.PENDING,
    "IMPORTING": State.PENDING,
    "DISABLED": State.FAILED,
}


def list_images(client: Client, region: str, name: str | None) -> list[Image]:
    return [
        Image(
            replies.as_text(row.get("displayName")) or row["id"],
            row["id"],
            row["id"],
            Place(CLOUD, region),
            tags.mark_of(row),
            STATES.get(str(row.get("lifecycleState")), State.UNKNOWN),
            size_in_gb(row) or None,
        )
        for row in client.ours(region, "images", "/images", **({"displayName": name} if name else {}))
        if row.get("compartmentId") and not is_gone(row)
    ]


def imaging(client: Client, head: Unit, name: str, mark: Mark) -> Step:
    region = str(head.place.region)

    def start() -> Operation:
        body = {
            "compartmentId": client.compartment(),
            "instanceId": head.cloud_id,
            "displayName": name,
            "freeformTags": mark.labels(),
        }
        image_id = client.create(region, f"make the image {name}", "/images", body)[0]["id"]
        return lambda: has_ended(image_id)

    def has_ended(image_id: str) -> bool:
        image, __ = client.get(region, f"the image {name}", at("images", image_id))
        if is_gone(image):
            next_step = "Its work request in the console tells why."
            raise FleetError(Kind.UNAVAILABLE, f"the image {name} failed and was deleted", next_step, cloud=CLOUD)
        return image.get("lifecycleState") != "PROVISIONING"

    warning = f"oci shuts {head.node_names[0]} down for some minutes to copy its disk, which ends whatever runs there."
    return Step(f"make the image {name} from {head.node_names[0]}", start, warning)


def delete_image(client: Client, region: str, image_id: str) -> None:
    def is_listed() -> bool:
        return any(image.cloud_id == image_id for image in list_images(client, region, None))

    client.delete(region, "the image", at("images", image_id), is_listed)
