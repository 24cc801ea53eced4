"""Compute Engine's operations. One that fails is still HTTP 200, and a repeated requestId gets the first answer."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..server import Reply, Request
from .project import Project
from .wire import LINK, Failure, Json, Routes, api_error, not_found

# None while the work goes on, and then its failures.
Outcome = Callable[[], Sequence[Failure] | None]
_UUID = re.compile(r"(?!0{8}-0{4}-0{4}-0{4}-0{12})[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class _Operation:
    fields: Json
    outcome: Outcome

    def view(self) -> Json:
        if self.fields["status"] != "DONE" and (failures := self.outcome()) is not None:
            self.fields |= {"status": "DONE", "progress": 100}
            if failures:
                self.fields["error"] = {"errors": [{"code": one.code, "message": one.message} for one in failures]}
                self.fields["httpErrorStatusCode"] = failures[0].status
        return dict(self.fields)


class Operations:
    def __init__(self, cloud: Project) -> None:
        self._cloud = cloud
        self._by_path: dict[str, _Operation] = {}
        self._by_request_id: dict[str, _Operation] = {}

    def routes(self) -> Routes:
        return {"POST /compute/v1/(projects/.+/operations/[^/]+)/wait": lambda _, path: Reply(200, self.view(path))}

    def start(self, request: Request, kind: str, target: str, outcome: Outcome | None = None, **fields: str) -> Reply:
        """Without an `outcome`, it succeeds in the time that any change takes."""
        operation = self.record(kind, target, outcome or self.after(self._cloud.change_seconds), **fields)
        if request_id := request.query.get("requestId"):
            operation.fields["clientOperationId"] = request_id
            self._by_request_id[request_id] = operation
        return Reply(200, dict(operation.fields))

    def record(self, kind: str, target: str, outcome: Outcome, **fields: str) -> _Operation:
        parts = target.split("/")
        path = f"{'/'.join(parts[: 3 if parts[2] == 'global' else 4])}/operations/operation-{self._cloud.serial()}"
        body = {"operationType": kind, "targetLink": LINK + target, "status": "RUNNING", "progress": 0, **fields}
        self._by_path[path] = _Operation(self._cloud.stamp(path, body), outcome)
        return self._by_path[path]

    def after(self, seconds: float, *failures: Failure) -> Outcome:
        due = self._cloud.now() + seconds
        return lambda: failures if self._cloud.now() >= due else None

    def remove(self, request: Request, path: str) -> Reply:
        cloud = self._cloud
        cloud.find(path)
        cloud.later(cloud.change_seconds, lambda: cloud.things.pop(path, None))
        return self.start(request, "delete", path)

    def replay(self, request: Request) -> Reply | None:
        request_id = request.query.get("requestId")
        if request_id is not None and not _UUID.fullmatch(request_id):
            raise api_error(400, "invalid", f"Invalid value for field 'requestId': '{request_id}'. Must be a UUID")
        first = self._by_request_id.get(request_id or "")
        return Reply(200, first.view()) if first else None

    def view(self, path: str) -> Json:
        if path not in self._by_path:
            raise not_found(path)
        return self._by_path[path].view()

    def views(self) -> dict[str, Json]:
        return {path: operation.view() for path, operation in self._by_path.items()}
