"""One order: the steps that come before its nodes, and the body that launches each."""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...base.errors import FleetError, Kind, Scope
from ...base.parallel import call_all
from ...driver import Order, Step
from ...http.replies import Row
from ...model.cluster import Unit
from ...model.gpu_names import NEED_PROPRIETARY_DRIVER
from . import boot_disk, boot_images, names, notes, tags
from .api_errors import CLOUD
from .client import Client
from .network import SharedNetwork, is_shared
from .notes import Notes
from .offers import terms_of
from .parts import Part
from .security_group import GroupRules

SECURITY_GROUP, COMPUTE_CLUSTER = "security group", "compute cluster"
PATHS = {COMPUTE_CLUSTER: "/computeClusters", SECURITY_GROUP: "/networkSecurityGroups"}
RDMA_PLUGINS = ("Compute HPC RDMA Authentication", "Compute HPC RDMA Auto-Configuration")
# Ubuntu grows its root file system to the volume's size by itself, and Oracle Linux does not.
USER_DATA = b"#!/bin/sh\n[ ! -x /usr/libexec/oci-growfs ] || /usr/libexec/oci-growfs -y || true\n"


class Launch:
    def __init__(self, client: Client, order: Order, units: Sequence[Unit]) -> None:
        self._client, self._order, self._units = client, order, units
        self._request, self._terms, self._region = order.request, terms_of(order.offer), str(order.offer.place.region)
        self._image = self._terms.image or self._default_image()
        self._model: Notes = order.request.inherited.get("notes", Notes())
        self._network = SharedNetwork(client, self._region)
        self._group = self._part(SECURITY_GROUP, self._model.security_group, "vcnId", lambda: self._subnet.get("vcnId"))
        self._fabric = self._part(
            COMPUTE_CLUSTER, self._model.compute_cluster, "availabilityDomain", lambda: self._terms.domain
        )

    def _default_image(self) -> boot_images.BootImage:
        (image,) = boot_images.look_up(self._client, self._region, None, [self._order.offer.hardware]).values()
        problem = image if isinstance(image, str) else boot_disk.unsupported_reason(self._request, image.size)
        if problem or isinstance(image, str):
            raise FleetError(Kind.UNSUPPORTED, str(problem), cloud=CLOUD, scope=Scope.REGION)
        return image

    def steps(self) -> list[Step]:
        steps = []
        if listing := self._image.unaccepted_listing:
            accept = partial(boot_images.accept_terms, self._client, self._region, *listing)
            warning = "oci: a marketplace image may have fees of its own, which hourly_cost leaves out."
            steps.append(Step(f"accept the terms of the image {self._image.name}", accept, warning))
        network, groups = call_all(list if self._terms.subnet else self._network.steps, self._group.listing)
        steps += network + self._own_step(self._group, self._model.security_group, groups)
        group_rules = GroupRules(self._client, self._region, lambda: self._group.id)
        steps += group_rules.steps(self._request, keeps_settings=bool(self._request.inherited))
        if self._uses_rdma:
            steps += self._own_step(self._fabric, self._model.compute_cluster)
        return steps

    def warnings(self) -> list[str]:
        request, hardware, image = self._request, self._order.offer.hardware, self._image
        sources = (request.ssh_cidrs, request.allowed_cidrs)
        concerns = {
            f"the image {image.name} has no GPU driver": hardware.gpu and image.lacks_gpu_driver,
            f"the image {image.name} does not tell its login user, so opc is assumed; set ssh_user": not (
                image.user or self._model.user or request.ssh_user
            ),
            f"the default image's driver may not run {hardware.gpu and hardware.gpu.model}; if not, name an image": (
                hardware.gpu and hardware.gpu.model in NEED_PROPRIETARY_DRIVER and not request.image
            ),
            "RDMA needs drivers that the default image may lack; name an HPC image with the option image": (
                self._uses_rdma and not request.image
            ),
            f"disk_tier {request.disk_tier} is billed, but {hardware.cpus or 0:g} vCPUs are too few to use it": (
                boot_disk.vpus(request.disk_tier, hardware) > boot_disk.useful_vpus(hardware)
            ),
            "the security lists of oci_subnet may let in more than ssh_cidrs and allowed_cidrs do": (
                self._terms.subnet and not is_shared(self._terms.subnet) and sources != (None, None)
            ),
        }
        return [f"oci: {concern}." for concern, applies in concerns.items() if applies]

    def body(self, rank: int) -> Row:
        request, terms, noted = self._request, self._terms, self._notes()
        body: dict[str, Any] = {
            "availabilityDomain": terms.domain,
            "compartmentId": self._client.compartment(),
            "displayName": names.display_name(self._order.mark(rank), request.count),
            "freeformTags": tags.asked_for(request) | self._order.mark(rank).labels(),
            "shape": terms.shape["shape"],
            "shapeConfig": terms.size,
            "sourceDetails": {
                "sourceType": "image",
                "imageId": self._image.id,
                "bootVolumeSizeInGBs": noted.disk_size,
                "bootVolumeVpusPerGB": noted.disk_vpus,
            },
            "createVnicDetails": {
                "subnetId": noted.subnet,
                "assignPublicIp": noted.is_public,
                "nsgIds": [self._group.id],
            },
            "metadata": {
                "ssh_authorized_keys": "\n".join(map(str, request.ssh_public_keys)),
                "user_data": base64.b64encode(USER_DATA).decode(),
                notes.KEY: noted.encode(),
            },
            "instanceOptions": {"areLegacyImdsEndpointsDisabled": True},
            "capacityReservationId": terms.reservation,
            "computeClusterId": noted.compute_cluster,
        }
        if self._order.offer.hardware.spot:
            body["preemptibleInstanceConfig"] = {"preemptionAction": {"type": "TERMINATE", "preserveBootVolume": False}}
        if self._uses_rdma:
            body["agentConfig"] = {"pluginsConfig": [{"name": one, "desiredState": "ENABLED"} for one in RDMA_PLUGINS]}
        return {name: value for name, value in body.items() if value is not None}

    @property
    def _uses_rdma(self) -> bool:
        return self._request.network_tier == "best"

    @property
    def _subnet(self) -> Row:
        return self._terms.subnet or self._network.subnet()

    def _notes(self) -> Notes:
        request, offer, image = self._request, self._order.offer, self._image
        is_same_image = image.id == request.inherited.get("image")
        return Notes(
            user=(self._model.user if is_same_image else None) or image.user or request.ssh_user or "opc",
            price=offer.hourly_cost,
            bills_stopped=bool(self._terms.shape.get("isBilledForStoppedInstance")),
            image=self._model.image if is_same_image else request.image,
            image_name=image.name,
            disk_size=boot_disk.size(request, image.size),
            disk_vpus=boot_disk.vpus(request.disk_tier, offer.hardware),
            subnet=self._subnet["id"],
            subnet_compartment=self._subnet.get("compartmentId"),
            is_public=not self._subnet.get("prohibitPublicIpOnVnic"),
            security_group=self._group.id,
            compute_cluster=self._fabric.id if self._uses_rdma else None,
        )

    def _part(self, what: str, in_use: str | None, field: str, value: Callable[[], object]) -> Part:
        """The cluster's group or compute cluster: the one that its nodes are in, or any of its name in this place."""
        name = self._request.name

        def is_it(row: Row) -> bool:
            if in_use and self._units:
                return bool(row["id"] == in_use)
            mark = tags.mark_of(row)
            return bool(mark and mark.cluster == name and row.get(field) == value())

        def body() -> Row:
            mark = replace(self._order.mark(0), expires_at=None)
            return {"displayName": f"{name}-{mark.launch_id}", "freeformTags": mark.labels(), field: value()}

        return Part(self._client, self._region, what, PATHS[what], is_it, body)

    def _own_step(self, part: Part, in_use: str | None, listing: list[Row] | None = None) -> list[Step]:
        if part.look(listing):
            return []
        if in_use and self._units and not part.row:
            problem = f"could not add nodes: the {part.what} {in_use} of the others is gone"
            raise FleetError(Kind.CONFLICT, problem, "Remove the cluster and start anew.", cloud=CLOUD)
        return [part.step(f"{self._request.name}'s")]
