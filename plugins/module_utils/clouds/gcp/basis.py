"""What an offer rests on: everything that was looked up for it, from which a launch needs no further read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...http.replies import Row
from ...model.cluster import Offer
from ...spec.request import Request
from . import images
from .choices import Choices
from .images import BootImage
from .machines import Shape
from .reservations import Reservation
from .subnets import Subnet

USUAL_BOOT_DISK_GIB = 100


@dataclass(frozen=True)
class Basis:
    shape: Shape
    choices: Choices
    subnets: Sequence[Subnet]  # Those in its region that the options allow.
    boot_images: Mapping[str, BootImage]  # By the reference that was looked up.
    disks: Sequence[Row]  # Those of the project that the volumes could mean.
    reservations: Sequence[Reservation]  # Those that hold its shape.

    @staticmethod
    def of(offer: Offer) -> Basis:
        basis: Basis = offer.details["basis"]
        return basis

    @property
    def subnet(self) -> Subnet:
        return self.subnets[0]

    @property
    def named_reservation(self) -> Reservation | None:
        return max((one for one in self.reservations if one.reference), key=lambda one: one.free, default=None)

    @property
    def reserved(self) -> int:
        named = self.named_reservation
        return named.free if named else sum(one.free for one in self.reservations)

    @property
    def is_reservation_bound(self) -> bool:
        return bool(self.named_reservation and self.named_reservation.is_dense)

    @property
    def self_destructs(self) -> bool:
        return bool(self.choices.enforce_ttl) and not (self.shape.tpu_type or self.is_reservation_bound)

    def image(self, request: Request) -> BootImage:
        reference = request.image or images.default_path(self.shape)
        return self.boot_images.get(reference) or BootImage(reference)

    def boot_disk_gib(self, request: Request) -> int | None:
        image, requirement = self.image(request), request.disk_size
        if image.saved_vm is not None:
            return None
        usual = request.preferred_disk_size or USUAL_BOOT_DISK_GIB
        return math.ceil(
            requirement.value
            if requirement and not requirement.or_more
            else max(requirement.value if requirement else usual, image.size)
        )
