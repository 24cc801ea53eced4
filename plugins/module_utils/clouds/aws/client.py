"""Calls to EC2 and its neighbours, in one region or in all."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from ...base.clock import Clock
from ...base.errors import FleetError, RefusedError
from ...base.parallel import map_keeping_errors
from ...http import paging, replies
from ...http.replies import Row
from ...http.transport import Api, Transport
from . import endpoints, wire
from .api_errors import CLOUD, read_api_error
from .credentials import Credentials

T = TypeVar("T")

EC2_VERSION = "2016-11-15"
# A region that hangs holds up every listing, so it gets little time.
TIMEOUTS = (4, 40)
READS_AT_ONCE = 96
# For each Describe call: the list in its reply, the field that identifies a row, and its largest page.
_LISTS = {
    "Addresses": ("addressesSet", "allocationId", None),
    "CapacityReservations": ("capacityReservationSet", "capacityReservationId", 1000),
    "Images": ("imagesSet", "imageId", None),
    "Instances": ("reservationSet", "reservationId", 1000),
    "InstanceTypeOfferings": ("instanceTypeOfferingSet", "instanceType", 1000),
    "InstanceTypes": ("instanceTypeSet", "instanceType", 100),
    "PlacementGroups": ("placementGroupSet", "groupName", None),
    "Regions": ("regionInfo", "regionName", None),
    "RouteTables": ("routeTableSet", "routeTableId", 100),
    "SecurityGroups": ("securityGroupInfo", "groupId", 1000),
    "SpotPriceHistory": ("spotPriceHistorySet", "instanceType", 1000),
    "Subnets": ("subnetSet", "subnetId", 1000),
    "Volumes": ("volumeSet", "volumeId", 500),
}
# By the name under which each is signed: its host, and the prefix of its operations.
_JSON_SERVICES = {
    "ssm": ("ssm", "AmazonSSM"),
    "pricing": ("api.pricing", "AWSPriceListService"),
    "servicequotas": ("servicequotas", "ServiceQuotasV20190624"),
}


def retry_token(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class Client:
    def __init__(self, params: Mapping[str, Any], credentials: Credentials, clock: Clock) -> None:
        self.params, self.clock, self._credentials = params, clock, credentials
        self.only_regions = endpoints.only_regions(params)
        self.fingerprint = retry_token(endpoints.override(params), credentials.key)
        self._transports: dict[tuple[str, str], Transport] = {}
        self._lock = threading.Lock()
        self._regions = self.only_regions
        self._account: str | None = None
        self._transport("ec2", credentials.home_region)  # A bad endpoint shows at once.

    def _transport(self, service: str, region: str) -> Transport:
        with self._lock:
            if (service, region) not in self._transports:
                host, is_json = _JSON_SERVICES.get(service, (service,))[0], service in _JSON_SERVICES
                api = Api(
                    CLOUD,
                    endpoints.url(self.params, host, region),
                    partial(self._credentials.sign, service, region),
                    self._credentials.secrets,
                    read_api_error,
                    request_id_header="x-amzn-RequestId",
                    decode=json.loads if is_json else wire.parse,
                    timeouts=TIMEOUTS,
                )
                self._transports[service, region] = Transport(api, self.clock)
            return self._transports[service, region]

    def call(
        self, region: str, action: str, operation: str, fields: Row, read: Callable[[Row], T], **options: Any
    ) -> T:
        """A call of EC2's. Every write that we make has a retry token, a unique name, or does no harm twice."""
        form = wire.form({"Action": operation, "Version": EC2_VERSION, **fields})
        return self._transport("ec2", region).call(
            action, "POST", "/", lambda reply, _: read(reply[f"{operation}Response"]), form=form, **options
        )

    def write(
        self, region: str, action: str, operation: str, fields: Row, done_if: Collection[str] = (), **options: Any
    ) -> bool:
        """False if it was refused with a code in `done_if`."""
        try:
            self.call(region, action, operation, fields, lambda _: None, **options)
        except RefusedError as error:
            if error.code not in done_if:
                raise
            return False
        return True

    def describe(self, region: str, what: str, filters: Mapping[str, Any], **fields: Any) -> list[Row]:
        """Things are asked for by filter, never by id: one unknown id would fail the whole call."""
        name, identity, page_size = _LISTS[what]
        action = f"list {what} in {region}"

        def read(reply: Row) -> tuple[list[Row], str | None]:
            rows = wire.required_rows(reply[name])
            for row in rows:
                replies.identifier(row[identity])
                for instance in wire.required_rows(row["instancesSet"]) if what == "Instances" else ():
                    replies.identifier(instance["instanceId"])
            return rows, reply.get("nextToken")

        def page(token: str | None) -> tuple[list[Row], str | None]:
            asked = {"Filter": wire.filters(filters), "MaxResults": page_size, "NextToken": token, **fields}
            return self.call(region, action, f"Describe{what}", asked, read, is_read=True)

        return paging.follow_tokens(CLOUD, action, page)

    def instances(self, region: str, filters: Mapping[str, Any]) -> list[Row]:
        launches = self.describe(region, "Instances", filters)
        return [row for launch in launches for row in wire.required_rows(launch["instancesSet"])]

    def ask(self, service: str, region: str, action: str, operation: str, body: Row, read: Callable[[Row], T]) -> T:
        """A read from one of the services that speak JSON."""
        target = f"{_JSON_SERVICES[service][1]}.{operation}"
        headers = {"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": target}
        return self._transport(service, region).call(
            action, "POST", "/", lambda reply, _: read(reply), body=body, headers=headers, is_read=True
        )

    def account(self) -> str:
        def read(reply: Row, __: object) -> str:
            return replies.identifier(reply["GetCallerIdentityResponse"]["GetCallerIdentityResult"]["Account"])

        form = {"Action": "GetCallerIdentity", "Version": "2011-06-15"}
        sts = self._transport("sts", self._credentials.home_region)
        self._account = self._account or sts.call("read the account", "POST", "/", read, form=form, is_read=True)
        return self._account

    def regions(self) -> list[str]:
        if not self._regions:
            rows = self.describe(self._credentials.home_region, "Regions", {})
            self._regions = sorted(row["regionName"] for row in rows) or [self._credentials.home_region]
        return self._regions

    def everywhere(self, *reads: Callable[[str], Iterable[T]]) -> list[T]:
        """What each read finds in every region, in the order of the reads. Complete, or an error."""
        regions = self.regions()
        calls = [(read, region) for read in reads for region in regions]
        results = map_keeping_errors(lambda call: list(call[0](call[1])), calls, min(len(calls), READS_AT_ONCE))
        errors = {region: one for (__, region), one in zip(calls, results, strict=True) if isinstance(one, FleetError)}
        if errors:
            raise _unread(errors, regions)
        return [found for result in results if isinstance(result, list) for found in result]


def _unread(errors: Mapping[str, FleetError], regions: Sequence[str]) -> FleetError:
    first, readable = next(iter(errors.values())), [region for region in regions if region not in errors]
    if not readable:
        return first
    way_round = f"If no cluster of yours is there, list the regions that you use in aws_regions, such as {readable[0]}."
    return first.reworded(f"{', '.join(errors)} cannot be read: {first.problem}", way_round)
