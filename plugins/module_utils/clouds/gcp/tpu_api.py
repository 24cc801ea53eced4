"""The Cloud TPU API's manners, which are not Compute Engine's."""

from __future__ import annotations

from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from ...base.errors import FleetError, Kind, RefusedError, Scope
from ...driver import Operation
from ...http import paging, replies
from ...http.replies import Row
from . import api_errors
from .names import CLOUD
from .operations import unreachable
from .session import Session


def _url(path: str) -> str:
    return f"/v2/{quote(path, safe='/:')}"


def _named(body: Any) -> Row:
    if not body["name"].startswith("projects/") or body["name"].count("/") < 3:
        raise ValueError("expected a resource name")
    return replies.as_dict(body)


class TpuApi:
    def __init__(self, session: Session) -> None:
        self.root = f"projects/{session.project}/locations"
        self._transport = session.transport("tpu")

    def rows(self, action: str, path: str) -> list[Row]:
        def read(body: Any) -> tuple[list[Row], str | None]:
            if body.get("unreachable") and "/-/" in path:
                raise unreachable(action, body["unreachable"])
            if body and not body.keys() & {kind, "nextPageToken", "unreachable"}:
                raise ValueError("expected a list")
            return list(map(_named, replies.rows(body.get(kind, [])))), body.get("nextPageToken")

        kind = path.rpartition("/")[2]
        return paging.follow_tokens(
            CLOUD, action, lambda token: self._transport.get(action, _url(path), read, {"pageToken": token})
        )

    def find(self, action: str, path: str) -> Row | None:
        try:
            return self._transport.get(action, _url(path), _named)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def change(self, action: str, method: str, path: str, body: Row | None = None, **query: str) -> Operation | None:
        """A write to something that may be gone, which is no error."""
        try:
            first = self._transport.call(action, method, _url(path), lambda one, _: _named(one), body=body, query=query)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None
        return self._watch(action, first)

    def create(self, action: str, path: str, body: Row, **query: str) -> Operation | None:
        """The id serves as the retry token: it holds the launch id, so one that is taken is this launch's own."""
        try:
            first = self._transport.create(action, _url(path), body, _named, query=query, has_retry_token=True)
        except RefusedError as error:
            if error.status == HTTPStatus.CONFLICT:
                return None
            if error.kind is Kind.AUTH and error.status == HTTPStatus.FORBIDDEN and "location" in error.problem.lower():
                raise FleetError(
                    error.kind, error.problem, "Use another zone.", cloud=CLOUD, scope=Scope.ZONE
                ) from None
            raise
        return self._watch(action, first)

    def _watch(self, action: str, latest: Row) -> Operation:
        def is_done() -> bool:
            nonlocal latest
            if not latest.get("done"):
                latest = self.find(action, latest["name"]) or {"done": True}
            if latest.get("error"):
                raise api_errors.of_tpu_operation(action, replies.as_dict(latest["error"]))
            return bool(latest.get("done"))

        return is_done
