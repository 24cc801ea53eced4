"""Requests to one project, in the manners of Cudo's gRPC gateway."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import quote

from ...base.clock import Clock
from ...base.errors import FleetError, Kind, RefusedError, Scope
from ...http import paging, replies
from ...http.replies import Row
from ...http.transport import Api, ApiError, Transport, usual_kind, with_header

CLOUD = "cudo"
PAGE_SIZE = 100
NOT_FOUND, ALREADY_EXISTS, FAILED_PRECONDITION = "NOT_FOUND", "ALREADY_EXISTS", "FAILED_PRECONDITION"
_CODE_NAMES = {
    5: NOT_FOUND,
    6: ALREADY_EXISTS,
    7: "PERMISSION_DENIED",
    8: "RESOURCE_EXHAUSTED",
    9: FAILED_PRECONDITION,
    10: "ABORTED",
}
# Cudo answers these as bad input or as a failed precondition, so only the words tell.
_NO_ROOM = re.compile(r"no hosts available|network full|(no|out of|insufficient) (capacity|stock)", re.IGNORECASE)
_LIST_KEYS = {"security-groups": "securityGroups", "networks": "networks", "disks": "disks", "images": "images"}


class Client:
    def __init__(self, url: str, api_key: str, project: str, clock: Clock) -> None:
        api = Api(CLOUD, url, with_header("Authorization", f"Bearer {api_key}"), (api_key,), read_api_error)
        self.project = project
        self.fingerprint = hashlib.sha256(f"{api.fingerprint} {project}".encode()).hexdigest()
        self.http = Transport(api, clock)

    def path(self, *parts: str) -> str:
        return "/v1/projects/" + "/".join(quote(part, safe="") for part in (self.project, *parts))

    def find(self, kind: str, collection: str, thing_id: str, key: str | None = None) -> Row | None:
        """One thing of the project's, or None if there is none. `key` is the field that wraps it."""

        def read(body: Any) -> Row:
            return identified([body[key] if key else body])[thing_id]

        with tolerating(NOT_FOUND):
            return self.http.get(f"read the {kind} {thing_id}", self.path(collection, thing_id), read)
        return None

    def list_all(self, collection: str) -> dict[str, Row]:
        """A paged collection, by id. Cudo does not say whether pages count from 0 or 1, so the first reply does."""
        first_number, seen = 1, set[str]()

        def read(number: int, body: Any) -> paging.Page[Row]:
            nonlocal first_number
            rows = identified(listed(body, _LIST_KEYS[collection], "pageNumber", "pageSize", "totalCount"))
            total = int(body.get("totalCount") or 0)
            if number == 1:
                if total and not rows:
                    raise ValueError("the first page is empty, and the list is not")
                first_number = int(body.get("pageNumber") or 0)
                seen.clear()
            seen.update(rows)
            return paging.Page(rows, is_last=(not rows or len(seen) >= total) if total else None)

        def fetch(number: int) -> paging.Page[Row]:
            query = {"pageSize": PAGE_SIZE, "pageNumber": first_number + number - 1 if number > 1 else None}
            return self.http.get(f"list {collection}", self.path(collection), partial(read, number), query)

        return {row["id"]: row for row in paging.read_all(CLOUD, fetch)}

    def add(self, kind: str, collection: str, body: Row) -> None:
        """An id that is taken is no error: this call's lost first try took it, or a run beside this one."""
        with tolerating(ALREADY_EXISTS):
            self.http.write(f"create the {kind} {body['id']}", "POST", self.path(collection), body)

    def delete(self, kind: str, collection: str, thing_id: str) -> None:
        with tolerating(NOT_FOUND):
            self.http.write(f"delete the {kind} {thing_id}", "DELETE", self.path(collection, thing_id))

    def identities(self) -> tuple[str, ...]:
        def read(body: Any) -> tuple[str, ...]:
            return tuple(
                filter(None, map(replies.as_text, (replies.identifier(body["id"]), body.get("billingAccountId"))))
            )

        with self.needing_the_project():
            return self.http.get(f"read the project {self.project}", self.path(), read)

    @contextmanager
    def needing_the_project(self) -> Iterator[None]:
        """For calls in which only the project can be missing."""
        try:
            yield
        except RefusedError as error:
            if error.code not in (NOT_FOUND, "PERMISSION_DENIED"):
                raise
            next_step = "Check cudo_project, and that the key's user belongs to that project."
            raise FleetError(Kind.AUTH, error.problem, next_step, cloud=CLOUD) from None

    def billing_trouble(self) -> str | None:
        """Cudo documents no error for a lack of credit, so the billing account has to tell, if the key may read it."""

        def read(account: Any) -> str | None:
            if account.get("state") not in (None, "STATE_ACTIVE", "STATE_UNSPECIFIED"):
                return f"is in {replies.as_text(account['state'])}"
            balance = replies.as_dict(account.get("creditBalance")).get("value")
            is_prepaid = account.get("paymentTerms") != "PAYMENT_TERMS_INVOICE"
            return "has no credit" if is_prepaid and balance and float(balance) <= 0 else None

        try:
            __, account = self.identities()
            trouble = self.http.get("read the billing account", f"/v1/billing-accounts/{quote(account, safe='')}", read)
        except (FleetError, ValueError):
            return None
        return trouble and f"the billing account {account} {trouble}"


@contextmanager
def tolerating(*codes: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        if error.code not in codes:
            raise


def listed(body: Any, key: str, *siblings: str) -> list[Row]:
    """The gateway may leave an empty list out. A reply with other fields in its place is not an empty list."""
    if key not in body and body.keys() - set(siblings):
        raise KeyError(key)
    return [] if body.get(key) is None else replies.rows(body[key])


def identified(rows: list[Row]) -> dict[str, Row]:
    return {replies.identifier(row["id"]): row for row in replies.rows(rows)}


def dollars(money: object) -> float | None:
    return replies.number(replies.as_dict(money).get("value"))


def read_api_error(status: int, body: Row) -> ApiError:
    """The API gives the gRPC code's number as `code`. Its manual shows the name, as `status`."""
    code = replies.as_text(body.get("status")) or _CODE_NAMES.get(body.get("code") or 0)
    message = str(body.get("message") or code or "no reason given")
    details = {str(one.get("@type")).rpartition(".")[2]: one for one in replies.as_dicts(body.get("details"))}
    if _NO_ROOM.search(message):
        return ApiError(Kind.CAPACITY, message, code=code)
    if code == "RESOURCE_EXHAUSTED" and "QuotaFailure" in details and "RetryInfo" not in details:
        return ApiError(Kind.QUOTA, message, Scope.REGION, code=code)
    kind = {"ABORTED": Kind.UNAVAILABLE, FAILED_PRECONDITION: Kind.CONFLICT}.get(code or "", usual_kind(status))
    wait = replies.number(str(details.get("RetryInfo", {}).get("retryDelay")).removesuffix("s"))
    return ApiError(kind, message, code=code, wait=wait or 0)
