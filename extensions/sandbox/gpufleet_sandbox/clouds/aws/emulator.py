"""The services put together. The signature tells the region and the service, so one address serves all."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...nodes.base import Nodes
from ..base import Record
from ..server import Reply, Request
from . import identity, wire
from .account import Account
from .capacity import PRICING_REGIONS, Capacity
from .catalogue import REGIONS, TYPES
from .instances import Instances
from .launching import Launcher
from .network import Network
from .storage import Storage
from .wire import Call, Json, refuse

VERSIONS = {"ec2": "2016-11-15", "sts": "2011-06-15"}
_TARGETS = {"ssm": "AmazonSSM", "pricing": "AWSPriceListService", "servicequotas": "ServiceQuotasV20190624"}


class Aws(Account):
    name = "aws"

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        self.network, self.storage, self.capacity = Network(self), Storage(self), Capacity(self)
        self.launcher = Launcher(self, self.network, self.storage, self.capacity)
        self.identity = identity.Identity(uuid.uuid4().hex)
        ec2 = {"DescribeRegions": self._regions, **Instances(self, self.launcher).actions()}
        services: dict[str, wire.Actions] = {
            "ec2": ec2 | self.network.actions() | self.storage.actions() | self.capacity.actions(),
            "sts": self.identity.actions(),
            "ssm": {"GetParameter": self.storage.parameter},
            "pricing": {"GetProducts": self.capacity.products},
            "servicequotas": {"GetServiceQuota": self.capacity.quota},
        }
        routes: dict[str, Callable[..., Reply]] = {
            f"POST /{service}/{name}/([^/]+)": partial(self._carry_out, service, name, action)
            for service, actions in services.items()
            for name, action in actions.items()
        }
        routes["GET /federation/credentials"] = self.identity.sso_credentials
        routes["PUT /latest/api/token"] = self.identity.metadata_token
        routes["GET /latest/meta-data/iam/security-credentials/(.*)"] = self.identity.metadata_credentials
        super().__init__(routes, nodes, now)
        self.api_key = self.identity.own_key.secret
        self.denied: Callable[[str, str], bool] = lambda action, region: False  # As the account's policies would.
        for region in REGIONS:
            self.network.add_vpc(region, is_default=True)
            self.storage.publish_images(region)
            self.stock |= {f"{zone}/{name}": 8000 for name, kind in TYPES.items() for zone in kind.zones(region)}

    def credentials(self, folder: Path) -> dict[str, str]:
        return {"AWS_ACCESS_KEY_ID": self.identity.own_key.id, "AWS_SECRET_ACCESS_KEY": self.api_key}

    def use_real_size(self) -> None:
        self.regions = list(REGIONS)

    def become_new_account(self) -> None:
        self.capacity.quotas |= {(family, is_spot): 0 for family in "pg" for is_spot in (False, True)}

    def extras(self) -> list[str]:
        with self.lock:
            self.catch_up()
            self.storage.let_go()
            things = [
                one
                for kind in ("sg", "pg", "eipalloc", "vol", "ami", "snap")
                for one in self.every(kind)
                if one.created_at
            ]
            return [
                f"{one.id} {one.view.get('groupName') or one.view.get('name') or one.tags.get('Name', '')}".strip()
                for one in things
                if not any(link["deleteOnTermination"] for link in one.view.get("attachmentSet", ()))
            ]

    def preempt(self, record: Record) -> None:
        is_spot = record.order["market"] == "spot"
        record.order["end"] = (
            "Server.SpotInstanceTermination: Spot instance termination"
            if is_spot
            else "Server.ScheduledStop: Stopped due to scheduled retirement"
        )
        self.set_status(record, self.gone if is_spot else "stopped")
        self._power_off(record)

    def answer(self, request: Request) -> Reply | None:
        """Every call goes to /. Routes, faults and the log know it as /SERVICE/ACTION/REGION, with its form parsed."""
        if request.path == "/" and (scope := identity.scope_of(request)):
            service, region = scope
            if service in VERSIONS:
                fields = wire.parse_form(request.raw_body)
                request = replace(request, path=f"/{service}/{fields.get('Action')}/{region}", body=fields)
            else:
                action = request.headers.get("x-amz-target", "").removeprefix(f"{_TARGETS.get(service)}.")
                request = replace(request, path=f"/{service}/{action}/{region}")
        return super().answer(request)

    def unknown_route(self) -> Reply:
        return refuse(
            "InvalidAction", "The action is not valid for this web service, or the request is not signed."
        ).reply

    def _carry_out(self, service: str, name: str, action: wire.Action, request: Request, region: str) -> Reply:
        self.identity.verify(request)
        if region not in (*self.regions, *(PRICING_REGIONS if service == "pricing" else ())):
            raise identity.not_authenticated(service)
        if service != "sts" and self.denied(name, region):
            message = f"You are not authorized to perform {service}:{name}. Encoded authorization failure message: Zm9v"
            raise refuse(
                "UnauthorizedOperation" if service == "ec2" else "AccessDeniedException", message, 403, service
            )
        if service not in VERSIONS:
            if not request.headers.get("content-type", "").startswith("application/x-amz-json-1.1"):
                raise refuse("UnknownOperationException", "", 404, service)
            return Reply(200, action(Call(region, request.body)), {"Content-Type": "application/x-amz-json-1.1"})
        if request.body.get("Version") != VERSIONS[service]:
            raise refuse("InvalidAction", f"The action {name} is not valid for this version.", 400, service)
        content = action(Call(region, request.body))
        if service == "sts":
            return wire.xml_reply(f"{name}Response", {f"{name}Result": content}, wire.STS)
        return wire.xml_reply(f"{name}Response", {"requestId": uuid.uuid4(), **content}, wire.EC2)

    def _regions(self, _call: Call) -> Json:
        return {
            "regionInfo": [{"regionName": name, "regionEndpoint": f"ec2.{name}.amazonaws.com"} for name in self.regions]
        }
