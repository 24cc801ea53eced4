"""Compute Engine's manners: paths, pages, field masks, request ids and operations."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from ...base.errors import RefusedError
from ...driver import Operation
from ...http import paging, replies
from ...http.replies import Row
from . import api_errors
from .api_errors import OperationError
from .names import CLOUD, last
from .operations import RequestIds, unreachable
from .session import Session

_OPERATION_FIELDS = "status,error,httpErrorStatusCode,operationGroupId"


def _url(path: str) -> str:
    return f"/compute/v1/{quote(path, safe='/:')}"


def _named(body: Any) -> Row:
    replies.identifier(body["name"])
    return replies.as_dict(body)


class Compute:
    """Paths start at `projects/`. Rows of lists get theirs as `path`."""

    def __init__(self, session: Session) -> None:
        self.session, self.project, self.root = session, session.project, f"projects/{session.project}"
        self._transport = session.transport("compute")
        self._request_ids = RequestIds()

    def get(self, action: str, path: str, fields: str, read: Callable[[Any], Row] = _named) -> Row:
        return self._transport.get(action, _url(path), read, {"fields": f"name,{fields}".rstrip(",")})

    def find(self, action: str, path: str, fields: str) -> Row | None:
        try:
            return self.get(action, path, fields)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def rows(self, action: str, path: str, fields: str, where: str | None = None) -> list[Row]:
        def read(body: Any) -> list[Row]:
            return [{**_named(row), "path": f"{path}/{row['name']}"} for row in replies.rows(body.get("items", []))]

        return self._pages(action, path, f"items(name,{fields})", where, read)

    def everywhere(
        self, action: str, path: str, fields: str, where: str | None = None, gaps: list[str] | None = None
    ) -> list[Row]:
        """`path` is like projects/p/disks. Each row gets its zone or region as `scope`.

        A place that GCP cannot reach is an error, unless `gaps` is there to take its name.
        """
        root, __, kind = path.rpartition("/")

        def read(body: Any) -> list[Row]:
            scopes = body.get("items", {}).items()
            dark = [scope for scope, part in scopes if part.get("warning", {}).get("code") == "UNREACHABLE"]
            if dark := dark or body.get("unreachables"):
                if gaps is None:
                    raise unreachable(action, dark)
                gaps.extend(dark)
            return [
                {**_named(row), "scope": last(scope), "path": f"{root}/{scope}/{kind}/{row['name']}"}
                for scope, part in scopes
                for row in replies.rows(part.get(kind, []))
            ]

        # A mask may name only fields that exist, and the list of templates lacks this one.
        mask = "" if kind == "instanceTemplates" else "unreachables,"
        mask += f"items/*/warning/code,items/*/{kind}({f'name,{fields}'.rstrip(',')})"
        return self._pages(action, f"{root}/aggregated/{kind}", mask, where, read)

    def _pages(
        self, action: str, path: str, mask: str, where: str | None, read: Callable[[Any], list[Row]]
    ) -> list[Row]:
        def read_page(body: Any) -> tuple[list[Row], str | None]:
            # An empty list is left out, so only this tells it from a reply that is no list at all.
            replies.identifier(body["kind"])
            return read(body), body.get("nextPageToken")

        def fetch(token: str | None) -> tuple[list[Row], str | None]:
            query = {"fields": f"kind,nextPageToken,{mask}", "filter": where, "pageToken": token}
            return self._transport.get(action, _url(path), read_page, query)

        return paging.follow_tokens(CLOUD, action, fetch)

    def write(self, action: str, method: str, path: str, body: Row | None = None, **query: str) -> Operation:
        query["requestId"] = str(uuid.uuid4())
        first = self._transport.call(action, method, _url(path), lambda reply, _: _named(reply), body=body, query=query)
        return self._watch(action, path, first)

    def change(self, action: str, method: str, path: str, body: Row | None = None, **query: str) -> Operation | None:
        """A write to something that may be gone, which is no error."""
        return _forgiving(
            lambda: self.write(action, method, path, body, **query), HTTPStatus.NOT_FOUND, "RESOURCE_NOT_FOUND"
        )

    def ensure(self, action: str, path: str, body: Row, **query: str) -> Operation | None:
        """An insert that another run may have sent first."""
        return _forgiving(
            lambda: self.write(action, "POST", path, body, **query), HTTPStatus.CONFLICT, "RESOURCE_ALREADY_EXISTS"
        )

    def create(self, action: str, path: str, body: Row, names: tuple[str, ...]) -> Operation | None:
        """An insert that rents nodes. Their names hold the launch id, so one that is taken is this launch's own."""

        def send() -> Operation:
            with self._request_ids.of((path, names)) as request_id:
                query = {"requestId": request_id}
                first = self._transport.create(action, _url(path), body, _named, query=query, has_retry_token=True)
            return self._watch(action, path, first)

        return _forgiving(send, HTTPStatus.CONFLICT, "RESOURCE_ALREADY_EXISTS")

    def _watch(self, action: str, target: str, latest: Row) -> Operation:
        scopes = [f"{kind}s/{last(latest[kind])}" for kind in ("zone", "region") if latest.get(kind)]
        operations = f"projects/{target.split('/')[1]}/{scopes[0] if scopes else 'global'}/operations"

        def is_done() -> bool:
            nonlocal latest
            if latest.get("status") != "DONE":
                # Of a record that has been deleted nothing more can be learnt.
                latest = self.find(action, f"{operations}/{latest['name']}", _OPERATION_FIELDS) or {"status": "DONE"}
            if latest.get("status") == "DONE" and _errors(latest):
                raise self._failure(action, operations, latest)
            return latest.get("status") == "DONE"

        return is_done

    def _failure(self, action: str, operations: str, operation: Row) -> OperationError:
        """A bulk insert may keep the cause to the operations of its single VMs."""
        errors, group = _errors(operation), operation.get("operationGroupId")
        if group and all(error.get("code") == api_errors.TOO_FEW_VMS for error in errors):
            members = self.rows(action, operations, _OPERATION_FIELDS, f'operationGroupId="{group}"')
            telling = [one for one in members if _errors(one) not in ([], errors)]
            operation = telling[0] if telling else operation
        return api_errors.of_operation(action, _errors(operation), operation.get("httpErrorStatusCode"))


def _errors(operation: Row) -> list[Mapping[str, Any]]:
    return replies.as_dicts(replies.as_dict(operation.get("error")).get("errors"))


def _forgiving(send: Callable[[], Operation], status: int, code: str) -> Operation | None:
    """GCP may say the same at once, or inside the operation."""
    try:
        operation = send()
    except RefusedError as error:
        if error.status != status:
            raise
        return None

    def is_done() -> bool:
        try:
            return operation()
        except OperationError as error:
            if error.reasons != {code}:
                raise
        return True

    return is_done
