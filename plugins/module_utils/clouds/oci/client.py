"""Calls to OCI: paged lists, creates with retry tokens, and the tenancy's regions and compartment."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from ...base import values
from ...base.errors import FleetError, Kind, OutcomeUnknownError, RefusedError, printable
from ...base.parallel import map_or_raise
from ...http import paging, replies
from ...http.replies import Row
from ...http.transport import Headers, Transport
from ...spec import settings
from .api_errors import CLOUD, is_hidden, read_api_error, read_error_abroad
from .endpoints import Endpoints, region_name
from .signing import Principal

T = TypeVar("T")

API, LIMITS_API = "/20160918", "/20190729"
PAGE_SIZE = 100
GONE = ("TERMINATING", "TERMINATED", "DELETING", "DELETED")


def listed_option(params: Mapping[str, Any], option: str) -> list[str]:
    return values.items(params.get(option)) or values.items(settings.setting({}, option))


def at(*segments: str) -> str:
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)


def is_gone(row: Row) -> bool:
    return row.get("lifecycleState") in GONE


class Client:
    def __init__(self, params: Mapping[str, Any], endpoints: Endpoints, principal: Principal) -> None:
        self.endpoints, self.principal = endpoints, principal
        self.only_regions = [region_name(region) for region in listed_option(params, "oci_regions")]
        self.named_compartment = settings.setting(params, "oci_compartment")
        self._remembered: dict[object, Any] = {}
        self._open_tokens: dict[str, str] = {}

    def remember(self, key: object, read: Callable[[], T]) -> T:
        """For what does not change during a run."""
        if key not in self._remembered:
            self._remembered[key] = read()
        value: T = self._remembered[key]
        return value

    def regions(self) -> list[str]:
        if self.endpoints.reaches_one_region:
            return [self.principal.region()]
        return list(dict.fromkeys(self.only_regions)) or self.remember("regions", self._subscribed_regions)

    def compartment(self) -> str:
        name = self.named_compartment or self.principal.tenancy()
        return (
            name if name.startswith("ocid1.") else self.remember("compartment", lambda: self._compartment_named(name))
        )

    def everywhere(self, read: Callable[[str], Iterable[T]]) -> list[T]:
        self.compartment()
        return [item for items in map_or_raise(lambda region: list(read(region)), self.regions()) for item in items]

    def rows(
        self, region: str, what: str, path: str, query: Row | None = None, *, key: str = "id", service: str = "iaas"
    ) -> list[Row]:
        """A whole list. Each row must have `key`, and comes once."""

        def read(body: Any, headers: Headers) -> tuple[list[tuple[str, Row]], str | None]:
            rows = replies.rows(body["items"] if path == "/computeClusters" else body)
            return [(replies.identifier(row[key]), row) for row in rows], headers.get("opc-next-page")

        def fetch(page: str | None) -> tuple[list[tuple[str, Row]], str | None]:
            paged = {**(query or {}), "limit": PAGE_SIZE if path != "/availabilityDomains" else None, "page": page}
            return self._http(service, region).call(action, "GET", API + path, read, query=paged)

        action = f"list {what} in {region}"
        return list(dict(paging.follow_tokens(CLOUD, action, fetch)).values())

    def ours(self, region: str, what: str, path: str, **query: str) -> list[Row]:
        """The compartment's."""
        return self.rows(region, what, path, {"compartmentId": self.compartment(), **query})

    def get(self, region: str, what: str, path: str, key: str = "id") -> tuple[Row, Headers]:
        """A resource, and the header that makes an update fail if it has changed since."""

        def read(body: Any, headers: Headers) -> tuple[Row, Headers]:
            replies.identifier(body[key])
            return body, {"if-match": headers["etag"]} if "etag" in headers else {}

        return self._http("iaas", region).call(f"read {what} in {region}", "GET", API + path, read)

    def find(self, region: str, what: str, path: str, key: str = "id") -> Row | None:
        try:
            return self.get(region, what, path, key)[0]
        except RefusedError as error:
            if is_hidden(error):
                return None
            raise

    def available(self, region: str, domain: str, limit: str) -> float | None:
        """How much is left of a service limit of Compute's, within the compartment's quota."""
        path = LIMITS_API + at("services", "compute", "limits", limit, "resourceAvailability")
        query = {"compartmentId": self.compartment(), "availabilityDomain": domain}
        return self._http("limits", region).get(
            f"check the limit {limit}", path, lambda body: replies.number(body.get("available")), query
        )

    def send(self, region: str, action: str, method: str, path: str, body: Row | None = None, **parts: Any) -> None:
        self._http("iaas", region).write(action, method, API + path, body, **parts)

    def ask(self, region: str, action: str, path: str, body: Row, read: Callable[[Any], T]) -> T:
        """A POST that changes nothing."""
        return self._http("iaas", region).call(action, "POST", API + path, lambda reply, _: read(reply), body=body)

    def create(
        self, region: str, action: str, path: str, body: Row | None, *, query: Row | None = None, shared: bool = False
    ) -> tuple[Row, Headers]:
        """A POST whose retry token stays the same until OCI has answered it, and is never used after that.

        A `shared` token is the same in every run, so that runs which ask for one thing at once get one.
        """

        def read(reply: Any, headers: Headers) -> tuple[Row, Headers]:
            replies.identifier(reply["id"])
            return reply, headers

        def post(token: str) -> tuple[Row, Headers]:
            self._open_tokens[digest], headers = token, {"opc-retry-token": token}
            try:
                answer = http.call(action, "POST", API + path, read, body=body, query=query, headers=headers)
            except FleetError as error:
                if not isinstance(error, OutcomeUnknownError):
                    self._open_tokens.pop(digest, None)
                raise
            self._open_tokens.pop(digest, None)
            return answer

        http = self._http("iaas", region)
        digest = hashlib.sha256(json.dumps([region, path, query, body], sort_keys=True).encode()).hexdigest()
        if used_before := self._open_tokens.get(digest) or (shared and digest):
            # What that token made may have been deleted since.
            try:
                if not is_gone((answer := post(used_before))[0]):
                    return answer
            except RefusedError as error:
                if error.code != "InvalidatedRetryToken":
                    raise
        return post(uuid.uuid4().hex)

    def delete(self, region: str, what: str, path: str, is_listed: Callable[[], bool], **parts: Any) -> None:
        """A 404 also means "forbidden", so it counts as done only if a list agrees."""
        try:
            self.send(region, f"remove {what}", "DELETE", path, **parts)
        except RefusedError as error:
            if not is_hidden(error) or is_listed():
                raise

    def _http(self, service: str, region: str) -> Transport:
        def connect() -> Transport:
            principal = self.principal
            is_abroad = "regions" in self._remembered and region != principal.region()
            more = {"renew": principal.renew, "read_api_error": read_error_abroad if is_abroad else read_api_error}
            return self.endpoints.connect(service, region, principal.sign, principal.secrets, **more)

        return self.remember((service, region), connect)

    def _subscribed_regions(self) -> list[str]:
        def read(body: object) -> list[str]:
            rows = [row for row in replies.rows(body) if row.get("status") != "IN_PROGRESS"]
            if not rows:
                raise ValueError("a tenancy has a region")
            return [replies.identifier(row["regionName"]) for row in rows]

        path = API + at("tenancies", self.principal.tenancy(), "regionSubscriptions")
        try:
            return self._http("identity", self.principal.region()).get("list the tenancy's regions", path, read)
        except RefusedError as error:
            if not is_hidden(error):
                raise
            next_step = "Allow 'inspect tenancies in tenancy', or name the regions in oci_regions."
            raise FleetError(Kind.AUTH, error.problem, next_step, cloud=CLOUD) from None

    def _compartment_named(self, name: str) -> str:
        tenancy = self.principal.tenancy()
        query = {"compartmentId": tenancy, "compartmentIdInSubtree": "true", "accessLevel": "ACCESSIBLE", "name": name}
        rows = self.rows(self.principal.region(), "compartments", "/compartments", query, service="identity")
        found = [str(row["id"]) for row in rows if not is_gone(row)]
        if len(found) == 1:
            return found[0]
        count = f"{len(found)} compartments are" if found else "no compartment that the credentials may use is"
        next_step = f"Give its OCID{printable(': ' + ' or '.join(found)) if found else ''}."
        raise FleetError(Kind.INVALID, f"oci_compartment: {count} named {printable(name)}", next_step, cloud=CLOUD)
