"""One order: what must exist before it, and its RunInstances calls."""

from __future__ import annotations

import base64
import contextlib
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...base.errors import FleetError, Kind, RefusedError, Scope
from ...base.parallel import call_all
from ...driver import Order, Step
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Unit
from ...spec import settings, ssh_keys
from . import disks, efa, images, quotas, resources, security_group, subnets, tags, wire
from .api_errors import CLOUD
from .client import Client, retry_token
from .offers import basis_of

MAX_USER_DATA_BYTES = 16384


class Launch:
    """Made with reads alone. `units` are the cluster's present nodes."""

    def __init__(
        self, client: Client, made: resources.Resources, order: Order, units: Sequence[Unit], warnings: list[str]
    ) -> None:
        self._client, self._made, self._order, self._basis = client, made, order, basis_of(order.offer)
        request, region, subnet = order.request, str(order.offer.place.region), self._basis.subnet
        if subnet is None:
            raise AssertionError("an offer without a subnet was chosen")
        self._region, self._subnet = region, subnet
        self._group = security_group.SecurityGroup(client, region, subnet.vpc_id, request.name)
        self._image, is_public, disk_steps, *__ = call_all(
            self._find_image,
            lambda: subnets.is_public(client, region, subnet),
            lambda: disks.Disks(client, made, region, warnings).before_launch(order),
            self._group.look,
            self._read_account,
        )
        self._cards = efa.interfaces(self._basis.kind) if request.network_tier == "best" else [{"DeviceIndex": 0}]
        self._address = (tags.ELASTIC if self._cards[1:] else tags.AUTOMATIC) if is_public else tags.PRIVATE
        self._disk_gib = self._boot_disk_gib()
        self._placement_group = self._choose_placement_group()
        self._refuse_what_cannot_work()
        warnings += self._warnings()
        self.steps = [
            *self._group.steps_for(order, made, is_in_use=bool(units)),
            *(self._placement_steps() if not units else ()),
            *(
                efa.Addresses(client, made, region, request.name).before_launch(order)
                if self._address == tags.ELASTIC
                else ()
            ),
            *disk_steps,
        ]

    def _read_account(self) -> None:
        """The result names it. Read now, it takes no time of its own."""
        with contextlib.suppress(FleetError):
            self._client.account()

    def _find_image(self) -> images.BootImage:
        hardware = self._order.offer.hardware
        alias = self._order.request.image or images.usual(hardware)
        return self._basis.image or images.newest(self._client, self._region, alias, hardware)

    def _boot_disk_gib(self) -> int:
        request, least = self._order.request, int(self._image.root_gib)
        if not request.disk_size:
            return max(least, min(request.preferred_disk_size or disks.USUAL_BOOT_GIB, disks.MAX_GIB))
        if request.disk_size.value < least and not request.disk_size.or_more:
            problem = f"disk_size {request.disk_size} is less than the {least} GiB that the image needs"
            raise FleetError(Kind.UNSUPPORTED, problem, f"Ask for {least}+.", cloud=CLOUD)
        return max(least, math.ceil(request.disk_size.value))

    def _choose_placement_group(self) -> str | None:
        request, reservation = self._order.request, self._basis.reservation
        if request.inherited:
            return replies.as_text(request.inherited.get("placement_group"))
        # A Capacity Block's nodes lie close together anyway, and it takes no group.
        is_usual = request.network_tier == "best" and not (reservation and reservation.is_block)
        is_wanted = settings.switch(self._client.params, "aws_placement_group", default=is_usual)
        return f"gpufleet-{request.name}-{self._order.offer.place.zone}" if is_wanted else None

    def _refuse_what_cannot_work(self) -> None:
        if self._address == tags.PRIVATE and not self._subnet.is_named:
            problem = f"the default subnet {self._subnet.id} has no route to an internet gateway"
            next_step = "Name a subnet in aws_subnet. For a private one, set ssh_jump_host too."
            raise FleetError(Kind.UNSUPPORTED, problem, next_step, cloud=CLOUD, scope=Scope.ZONE)
        if len(ssh_keys.cloud_config(self._order.request.ssh_public_keys)) > MAX_USER_DATA_BYTES:
            raise FleetError(
                Kind.UNSUPPORTED, "ssh_public_keys: together they are over 16 KB", "Give fewer.", cloud=CLOUD
            )

    def _warnings(self) -> list[str]:
        block = self._basis.reservation
        if not (block and block.is_block):
            return []
        return [f"aws terminates the nodes half an hour before the Capacity Block {block.id} ends, at {block.ends}."]

    def _placement_steps(self) -> list[Step]:
        name, mark = str(self._placement_group), self._order.mark(0)

        def create() -> None:
            fields = {"GroupName": name, "Strategy": "cluster", **tags.on_creation(mark.labels(), "placement-group")}
            exists = ["InvalidPlacementGroup.Duplicate"]
            if self._client.write(self._region, "create the placement group", "CreatePlacementGroup", fields, exists):
                self._made.note(resources.resource(resources.PLACEMENT_GROUP, name, mark, self._order.offer.place))

        return [Step(f"create the placement group {name}", create)] * bool(self._placement_group)

    def run_instances(self, order: Order) -> list[Unit]:
        """All of the order's ranks, or none."""

        def read(reply: Row) -> list[Unit]:
            ids = {
                int(row["amiLaunchIndex"]): str(row["instanceId"]) for row in wire.required_rows(reply["instancesSet"])
            }
            return [order.pending_unit(ids[index], rank) for index, rank in enumerate(order.ranks)]

        not_yet = (*security_group.NOT_YET, "InvalidPlacementGroup.Unknown")
        send = partial(self._client.call, self._region, "launch instances", "RunInstances")
        try:
            return send(self._fields(order), read, not_yet=not_yet)
        except RefusedError as error:
            raise (quotas.explained(error, order) if error.code in quotas.VCPU_CODES else error) from None

    def _fields(self, order: Order) -> dict[str, Any]:
        request, offer, reservation = order.request, order.offer, self._basis.reservation
        card = {"SubnetId": self._subnet.id, "SecurityGroupId": [self._group.id], "DeleteOnTermination": True}
        # With several cards, even asking for none is refused.
        card |= {} if self._cards[1:] else {"AssociatePublicIpAddress": self._address == tags.AUTOMATIC}
        root = disks.settings(self._disk_gib, request.disk_tier) | {"VolumeSize": self._disk_gib}
        boot_disks = {self._image.root_device: root, **{device: {} for device in self._image.other_disks}}
        profile = settings.setting(self._client.params, "aws_instance_profile") or request.inherited.get("profile")
        return {
            "ImageId": self._image.id,
            "InstanceType": offer.hardware.instance_type,
            "MinCount": len(order.ranks),
            "MaxCount": len(order.ranks),
            "ClientToken": retry_token(
                order.mark(0), order.attempt, str(offer.place), offer.hardware.instance_type, order.ranks
            ),
            "UserData": base64.b64encode(ssh_keys.cloud_config(request.ssh_public_keys).encode()).decode(),
            "NetworkInterface": [card | one for one in self._cards],
            "BlockDeviceMapping": [
                {"DeviceName": device, "Ebs": ebs | {"DeleteOnTermination": True}} for device, ebs in boot_disks.items()
            ],
            "Placement": {"GroupName": self._placement_group, "Tenancy": reservation and reservation.tenancy},
            "MetadataOptions": {"HttpTokens": "required"},
            "IamInstanceProfile": profile and {"Arn" if profile.startswith("arn:") else "Name": profile},
            "InstanceMarketOptions": self._market(),
            "CapacityReservationSpecification": reservation
            and {"CapacityReservationTarget": {"CapacityReservationId": reservation.id}},
            **tags.on_creation(
                self._tags(order),
                "instance",
                "volume",
                "network-interface",
                *["spot-instances-request"] * offer.hardware.spot,
            ),
        }

    def _market(self) -> dict[str, Any] | None:
        if self._order.offer.hardware.spot:
            # A persistent request would bring a terminated node back.
            return {
                "MarketType": "spot",
                "SpotOptions": {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"},
            }
        return (
            {"MarketType": "capacity-block"} if self._basis.reservation and self._basis.reservation.is_block else None
        )

    def _tags(self, order: Order) -> dict[str, str]:
        request, offer, reservation = order.request, order.offer, self._basis.reservation
        notes = {
            marks.SIZE_LABEL: request.count or 1,
            tags.USER: request.ssh_user or request.inherited.get("user") or self._image.user,
            tags.PRICE: offer.hourly_cost,
            tags.HARDWARE: tags.encode_hardware(offer.hardware),
            tags.ADDRESS: self._address,
            tags.IMAGE: request.inherited.get("image") or request.image or images.usual(offer.hardware),
            tags.DISK: f"{self._disk_gib} {request.disk_tier or 'low'}",
            tags.EFA: self._basis.kind.efa_cards if request.network_tier == "best" else None,
            tags.RESERVATION: reservation and reservation.id,
        }
        return {
            "Name": request.name,
            **tags.asked_for(request),
            **tags.for_volumes(request),
            **{key: str(value) for key, value in notes.items() if value is not None},
            **tags.batch_mark(order.mark(0), order.ranks),
        }
