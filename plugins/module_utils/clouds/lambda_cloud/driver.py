"""The driver for Lambda's on-demand instances. A node is one instance, with its mark in tags."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from ...base.clock import Clock
from ...base.errors import FleetError, Kind, RefusedError
from ...base.values import PortRange
from ...driver import Capabilities, Driver, Order, Ports, Preparation, Receipt, Step
from ...http import replies
from ...http.replies import Row
from ...model import marks, skypilot, volumes
from ...model.cluster import Offer, Resource, Unit, node_name
from ...spec import firewall, ssh_keys
from ...spec.request import Request
from . import instances, offers, rulesets, tags
from .client import CLOUD, LAUNCH, LAUNCH_SECONDS, Client

SSH_CIDRS_WARNING = (
    "lambda: the account's global rules also apply, and let SSH in from anywhere unless you have changed them. "
    "The node role enforces ssh_cidrs on each node."
)


class Lambda(Driver):
    name = CLOUD
    capabilities = Capabilities(
        # An instance's name has 64 characters, with "-worker-999-" and the launch id.
        max_name_length=44,
        images=True,
        volumes=True,
        labels=True,
        ports=Ports.UPDATABLE,
        private_network=True,
        rewritable_marks=True,
        remembers_size=True,
        tells_account=False,
        concurrency=1,
        seconds_between_creates=LAUNCH_SECONDS,
        lists_late=True,
        why_not={"network_tier best": "its API rents no nodes with InfiniBand"},
    )

    def __init__(self, url: str, api_key: str, clock: Clock) -> None:
        self._client = Client(url, api_key, clock)
        self.fingerprint = self._client.fingerprint

    def identities(self) -> tuple[str, ...]:
        return ()

    def units(self, cluster: str | None) -> list[Unit]:
        found = self._listed(lambda row: marks.from_labels(tags.of(row)))
        return [unit for unit in found if cluster in (None, unit.mark.cluster)]

    def skypilot_units(self) -> list[Unit]:
        return self._listed(
            lambda row: None if marks.from_labels(tags.of(row)) else skypilot.mark_from_name(row.get("name"))
        )

    def _listed(self, mark_of: Callable[[Row], marks.Mark | None]) -> list[Unit]:
        found = self._client.rows("list instances", "/instances", partial(instances.unit_of, mark_of))
        return list({unit.cloud_id: unit for unit in found if unit}.values())

    def offers(self, request: Request) -> list[Offer]:
        return offers.read(self._client, request)

    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        return offers.unsupported_reason(request, offer)

    def inherit(self, request: Request, model: Unit) -> Request:
        return replace(
            request,
            image=request.image or model.image,
            volumes=request.volumes or tuple(mount.volume for mount in model.mounts),
            labels={**model.labels, **request.labels},
            inherited={"image_id": model.details["image_id"]},
        )

    def mismatch(self, request: Request, unit: Unit) -> str | None:
        if request.image not in (None, unit.image, unit.details.get("image_id")):
            return f"it runs {f'the image {unit.image}' if unit.image else 'the default image'}, not {request.image}"
        return volumes.mismatch(request.volumes, unit.mounts) or tags.unsupported_reason(request)

    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        key, ruleset_ids = order.request.ssh_public_keys[0], list[str]()
        saved_as = self._name_of(key)
        steps = [] if saved_as else [Step(f"save the SSH key as {key.saved_name}", partial(self._save, key))]
        steps += rulesets.for_order(self._client, order, units, ruleset_ids)
        return Preparation(steps, {"key_name": saved_as or key.saved_name, "ruleset_ids": ruleset_ids})

    def _name_of(self, key: ssh_keys.PublicKey) -> str | None:
        def read(row: Row) -> tuple[ssh_keys.PublicKey | None, str]:
            return ssh_keys.parse_line(row.get("public_key")), replies.identifier(row["name"])

        return dict(self._client.rows("list SSH keys", "/ssh-keys", read)).get(key)

    def _save(self, key: ssh_keys.PublicKey) -> None:
        # Without public_key, Lambda would make a pair and send the private half back.
        body = {"name": key.saved_name, "public_key": str(key)}
        try:
            self._client.create_once(
                "save the SSH key", "/ssh-keys", body, lambda row: row["name"], partial(self._name_of, key)
            )
        except RefusedError:
            if not self._name_of(key):  # Another run may have saved it meanwhile.
                raise

    def create(self, order: Order) -> Receipt:
        (rank,), request, offer = order.ranks, order.request, order.offer
        marked = tags.for_launch(request) | order.mark(rank).labels() | {marks.SIZE_LABEL: str(request.count or 1)}
        optional = {
            "image": offer.details["image"],
            "file_system_names": [volume.name for volume in request.volumes],
            # A launch takes exactly one saved key.
            "user_data": request.ssh_public_keys[1:] and ssh_keys.cloud_config(request.ssh_public_keys),
        }
        body = {
            "region_name": offer.place.region,
            "instance_type_name": offer.hardware.instance_type,
            "name": f"{node_name(request.name, rank)}-{order.launch_id}",
            "ssh_key_names": [order.prepared["key_name"]],
            "firewall_rulesets": [{"id": one} for one in order.prepared["ruleset_ids"]],
            "tags": tags.as_body(marked),
            **{field: value for field, value in optional.items() if value},
        }
        cloud_id = self._client.create(
            "launch an instance", LAUNCH, body, lambda reply: replies.identifier(reply["instance_ids"][0])
        )
        return Receipt((order.pending_unit(cloud_id, rank),))

    def terminate(self, unit: Unit) -> None:
        # One at a time: what an unknown id does to a list is not stated.
        body = {"instance_ids": [unit.cloud_id]}
        try:
            self._client.remove("terminate an instance", "POST", "/instance-operations/terminate", body)
        except RefusedError as error:
            if error.kind is not Kind.AUTH and unit.details.get("may_refuse_to_go", True):
                raise FleetError(
                    Kind.UNAVAILABLE, error.problem, "Run again once it has booted.", cloud=CLOUD
                ) from None
            raise

    def open_ports(self, unit: Unit) -> Iterable[PortRange] | None:
        own = rulesets.listed(self._client, unit.mark.cluster)
        in_use = [one for one in own if one.resource.cloud_id in unit.details["rulesets"]]
        return firewall.open_ports(rule for one in in_use for rule in one.ours) if in_use else None

    def reconcile(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        self.warnings.extend(firewall.ipv6_warnings(CLOUD, request))
        self.warnings.extend([SSH_CIDRS_WARNING] * (request.ssh_cidrs is not None))
        wanted = tags.asked_for(request)
        behind = [unit for unit in units if not wanted.items() <= unit.details.get("tags", wanted).items()]

        def retag() -> None:
            for unit in behind:
                self._retag(unit, wanted)

        labelling = [Step(f"set the labels of {len(behind)} node(s)", retag, changes_nodes=True)] if behind else []
        return rulesets.corrections(self._client, request, units) + labelling

    def rewrite_mark(self, unit: Unit, mark: marks.Mark) -> None:
        self._retag(unit, mark.labels())

    def store_size(self, unit: Unit, size: int) -> None:
        self._retag(unit, {marks.SIZE_LABEL: str(size)})

    def _retag(self, unit: Unit, changes: Mapping[str, str]) -> None:
        """An update replaces all tags. The published API lacks it, so the reply must show that it took."""
        path = f"/instances/{quote(unit.cloud_id, safe='')}"
        present = self._client.get("read an instance", path, tags.of)
        if marks.from_labels(present) is None:
            raise FleetError(Kind.UNAVAILABLE, f"{unit.cloud_id} came without its tags", "Run again.", cloud=CLOUD)
        body = {
            "tags": tags.as_body({key: one for key, one in present.items() if not tags.is_lambdas(key)} | dict(changes))
        }
        if not changes.items() <= self._client.send("set an instance's tags", "POST", path, body, tags.of).items():
            raise FleetError(
                Kind.UNSUPPORTED, "it left the instance's tags as they were", "Start a new cluster.", cloud=CLOUD
            )

    def resources(self, cluster: str | None) -> Sequence[Resource]:
        return [ruleset.resource for ruleset in rulesets.listed(self._client, cluster)]

    def delete_resource(self, resource: Resource) -> None:
        self._client.remove(f"delete the {resource.kind}", "DELETE", rulesets.path_of(resource.cloud_id))
