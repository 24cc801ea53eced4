"""The driver for FluidStack's Atlas API: one instance a node, marked by its tags, in any region of one project."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from ...base.clock import Clock
from ...base.errors import printable
from ...base.parallel import map_or_raise
from ...driver import Capabilities, Driver, Operation, Order, Preparation, Receipt, Step
from ...model import marks
from ...model.cluster import Offer, Place, Resource, State, Unit
from ...spec import settings
from ...spec.request import Request
from . import atlas_instances, atlas_volumes
from .atlas_credentials import Credentials
from .atlas_filesystems import Filesystems
from .atlas_offers import read_offers
from .atlas_regions import ENDPOINT, Region, Regions
from .atlas_session import CLOUD, Session
from .history import History

PRIVATE_ONLY = (
    "fluidstack: Atlas nodes have private addresses only. From outside their network, "
    "set cluster_ssh_jump_host for the playbooks and ssh_jump_host in the inventory."
)


class FluidStackAtlas(Driver):
    name = CLOUD
    capabilities = Capabilities(
        max_name_length=atlas_instances.MAX_NAME - marks.PACKED_LENGTH - marks.RANK_LENGTH,
        stop=True,
        spot=True,
        images=True,
        volumes=True,
        labels=True,
        private_network=True,
        why_not={
            "disk_size": "Atlas fixes the size of the boot disk",
            "network_tier best": "Atlas does not say which fabric an instance type has",
        },
    )

    def __init__(self, params: Mapping[str, Any], credentials: Credentials, clock: Clock) -> None:
        token_url = settings.endpoint(params, ENDPOINT, "https://oauth.fluidstack.io", "oauth")
        self._regions = Regions(params, Session(credentials, token_url, clock))
        self._filesystems = Filesystems(self._regions, clock)
        self._history = History(clock)
        self.login = credentials.login
        identity = (credentials.client_id, credentials.secret, self._regions.scope)
        self.fingerprint = hashlib.sha256(repr(identity).encode()).hexdigest()

    def identities(self) -> tuple[str, ...]:
        projects = [region.project for region in self._regions.all() if region.project]
        return tuple(dict.fromkeys([*(one.id for one in projects), *(one.name for one in projects)]))

    def units(self, cluster: str | None) -> list[Unit]:
        def read(region: Region) -> list[Unit | None]:
            return region.list_all("instances", partial(atlas_instances.read_unit, region.name))

        found = [unit for listed in map_or_raise(read, self._regions.all()) for unit in listed if unit]
        return [self._history.judge(unit) for unit in found if cluster in (None, unit.mark.cluster)]

    def offers(self, request: Request) -> list[Offer]:
        filesystems = self._filesystems.read_everywhere() if request.volumes else []

        def read(region: Region) -> list[Offer]:
            offers = read_offers(region, with_spot=bool(request.spot))
            details = {"filesystems": filesystems, "makes_filesystems": region.can("filesystems:create")}
            return [replace(one, details=details, available=self._available(request, one)) for one in offers]

        return [offer for found in map_or_raise(read, self._regions_for(request)) for offer in found]

    def _regions_for(self, request: Request) -> list[Region]:
        regions = self._regions.all()
        places = [place for place in request.places if place.is_on(CLOUD)]
        named = {place.region.lower() for place in places if place.region}
        takes_any = not places or any(place.region is None for place in places)
        defaults = [region for region in regions if region.is_home] or regions
        wanted = [one for one in regions if one.name.lower() in named or (takes_any and one in defaults)]
        # For an unknown region, the reconciler's answer lists those that exist.
        return wanted or regions

    def _available(self, request: Request, offer: Offer) -> int | None:
        """A project often runs all that it has capacity for. A node that is replaced makes room for its successor."""
        leaving = [unit for unit in self._history.have_run.values() if unit.node_ids[0] in request.replace]
        freed = sum(unit.state is State.RUNNING and unit.place == offer.place for unit in leaving)
        return None if offer.available is None else offer.available + freed

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        for volume in request.volumes:
            listed, attached = offer.details["filesystems"], request.inherited.get("filesystems", frozenset())
            found = atlas_volumes.candidates(volume, request.name, listed, attached)
            if reason := atlas_volumes.unsupported_reason(volume, request.name, str(offer.place.region), found):
                return f"volume {volume.name}: {reason}"
            if not found and not offer.details["makes_filesystems"]:
                return f"volume {volume.name}: {offer.place.region} makes no filesystems"
        return atlas_instances.tag_problem(request)

    def inherit(self, request: Request, model: Unit) -> Request:
        labels = {**model.labels, **request.labels}
        volumes, inherited = atlas_volumes.inherited(request, model), {"filesystems": model.details["filesystems"]}
        return replace(super().inherit(request, model), labels=labels, volumes=volumes, inherited=inherited)

    def mismatch(self, request: Request, unit: Unit) -> str | None:
        for key, value in request.labels.items():
            if unit.labels.get(key) != value:
                return f"it lacks the label {printable(f'{key}: {value}')}, and Atlas sets tags only at launch"
        if request.owner and printable(request.owner) != unit.owner:
            return f"its owner is {unit.owner or 'not set'}, and Atlas sets tags only at launch"
        image = request.image and request.image.removeprefix(atlas_instances.IMAGE_SCHEME)
        return super().mismatch(replace(request, image=image), unit) or atlas_volumes.mismatch(request, unit)

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        if not units:
            self.warnings.append(PRIVATE_ONLY)
        return self._filesystems.prepare(order)

    def reconcile(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        listed = [unit for unit in units if unit.cloud_id]  # Check mode adds those that it would make.
        self.warnings.extend(f"fluidstack: {warning}" for warning in atlas_volumes.surprises(request, listed))
        return self._filesystems.steps_to_drop_surplus(listed)

    def create(self, order: Order) -> Receipt:
        body = atlas_instances.new_instance(order, self._filesystems.mounts(order))
        cloud_id = self._regions.named(order.offer.place.region).create("an instance", "/instances", body)
        return Receipt((order.pending_unit(cloud_id, order.ranks[0]),))

    def terminate(self, unit: Unit) -> None:
        self._write(unit, "delete", "DELETE")

    def stop(self, unit: Unit) -> None:
        self._write(unit, "stop", "POST", "/actions/stop")

    def start(self, unit: Unit) -> None:
        self._write(unit, "start", "POST", "/actions/start")

    def _write(self, unit: Unit, verb: str, method: str, action: str = "") -> None:
        path = f"/instances/{quote(unit.cloud_id, safe='')}{action}"
        self._regions.named(unit.place.region).write(f"{verb} an instance", method, path)

    def resources(self, cluster: str | None) -> list[Resource]:
        return [
            Resource("filesystem", one.id, one.mark, Place(CLOUD, one.region), not one.auto_delete, is_volume=True)
            for one in self._filesystems.read_everywhere()
            if one.mark and cluster in (None, one.mark.cluster)
        ]

    def delete_resource(self, resource: Resource) -> Operation:
        return self._filesystems.delete(resource.place.region, resource.cloud_id)
