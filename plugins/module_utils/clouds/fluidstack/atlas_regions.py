"""Where the project lives. Each region of Atlas is a host of its own, with its own list of projects."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ...base import values
from ...base.errors import FleetError, Kind, RefusedError, printable
from ...base.parallel import map_or_raise
from ...http import replies
from ...http.transport import Transport
from ...spec import settings
from .atlas_session import BASE, CLOUD, Session

T = TypeVar("T")

ENDPOINT = "fluidstack_endpoint"
REGION_URL = "https://{region}.atlas.fluidstack.io"
HOME_VARIABLE = "ATLAS_REGION_URL"
# The token goes to the URLs that the list of regions names, so they must be the vendor's.
_VENDORS_URL = re.compile(rf"(https://[a-z0-9.-]+\.fluidstack\.io)(?:{BASE})?/?")


@dataclass(frozen=True)
class Project:
    id: str
    name: str
    is_deleting: bool


@dataclass(frozen=True)
class Region:
    name: str
    http: Transport
    is_home: bool = False  # Where new clusters go unless a region is asked for.
    project: Project | None = None
    # Not a cached_property, whose lock makes the regions wait for each other before Python 3.12.
    _known: dict[str, Any] = field(default_factory=dict, init=False, compare=False)

    @property
    def headers(self) -> dict[str, str]:
        return {"X-PROJECT-ID": self.project.id} if self.project else {}

    def get(self, what: str, path: str, read: Callable[[Any], T]) -> T:
        return self.http.get(f"{what} in {self.name}", BASE + path, read, headers=self.headers)

    def get_if_offered(self, what: str, path: str, read: Callable[[Any], T]) -> T | None:
        try:
            return self.get(what, path, read)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_IMPLEMENTED:
                raise
            return None

    def list_all(self, kind: str, read: Callable[[Mapping[str, Any]], T]) -> list[T]:
        """A 501 means "none" only where the region also says that it has no such things."""
        try:
            return self.get(f"list {kind}", f"/{kind}", lambda body: list(map(read, replies.rows(body))))
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_IMPLEMENTED and not self.can(f"{kind}:list"):
                return []
            raise

    def create(self, what: str, path: str, body: Mapping[str, Any]) -> str:
        def read(row: Mapping[str, Any]) -> str:
            return replies.identifier(row["id"])

        return self.http.create(f"create {what} in {self.name}", BASE + path, body, read, headers=self.headers)

    def write(self, what: str, method: str, path: str) -> None:
        """A 404 may mean an unknown project as well as a thing that is gone, so only a listing confirms."""
        try:
            self.http.write(f"{what} in {self.name}", method, BASE + path, headers=self.headers)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise

    def can(self, capability: str) -> bool:
        """A region that does not say is taken to be able."""
        if "capabilities" not in self._known:
            self._known["capabilities"] = self.get_if_offered("read the capabilities", "/capabilities", _read_list)
        return self._known["capabilities"] is None or capability in self._known["capabilities"]


class Regions:
    """Found on first use, and kept for the run."""

    def __init__(self, params: Mapping[str, Any], session: Session) -> None:
        self._params = params
        self._session = session
        self._global_url = settings.endpoint(params, ENDPOINT, REGION_URL, "api")
        self._project = settings.setting(params, "fluidstack_project", "ATLAS_PROJECT_ID")
        named = values.items(params.get("fluidstack_regions")) or values.items(
            settings.setting({}, "fluidstack_regions")
        )
        self._named = {name.lower(): _usual_url(name) for name in named}
        home = values.text(os.environ.get(HOME_VARIABLE))
        self._home_url = home and settings.endpoint(
            {HOME_VARIABLE: home.lower().rstrip("/").removesuffix(BASE)}, HOME_VARIABLE, _usual_url("sandbox")
        )
        self._lock = threading.Lock()
        self._found: list[Region] | None = None

    @property
    def scope(self) -> tuple[object, ...]:
        """All that decides which nodes are seen, besides the credentials."""
        return self._global_url, self._project, sorted(self._named), self._home_url

    def all(self) -> list[Region]:
        """Those that have the project."""
        with self._lock:
            if self._found is None:
                self._found = self._with_project(self._reachable())
            return self._found

    def named(self, name: str | None) -> Region:
        return next(region for region in self.all() if region.name == name)

    def _reachable(self) -> list[Region]:
        urls = self._named or self._with_home(self._listed())
        targets = {name: self._through_endpoint(name, url) for name, url in sorted(urls.items())}
        if len(set(targets.values())) < len(targets):
            # Every node would be listed once for each name.
            problem = f"the regions {printable(', '.join(targets))} do not each have a host of their own"
            next_step = f"Put {{region}} in {ENDPOINT}, or name one region in fluidstack_regions."
            raise FleetError(Kind.INVALID, problem, next_step, cloud=CLOUD)
        return [
            Region(name, self._session.transport(url), is_home=urls[name] == self._home_url)
            for name, url in targets.items()
        ]

    def _listed(self) -> dict[str, str]:
        def read(body: object) -> dict[str, str]:
            return {printable(replies.identifier(row["name"])): _url_of(row) for row in replies.rows(body)}

        try:
            return self._session.transport(self._global_url).get("list regions", f"{BASE}/regions", read)
        except RefusedError as error:
            next_step = "Check the credentials. If they may not list regions, name yours in fluidstack_regions."
            raise FleetError(error.kind, error.problem, next_step, cloud=CLOUD) from None

    def _with_home(self, listed: dict[str, str]) -> dict[str, str]:
        if not self._home_url:
            return listed
        label = str(urlsplit(self._home_url).hostname).partition(".")[0]
        home = {name: url for name, url in listed.items() if url == self._home_url} or {label: self._home_url}
        # An endpoint that is one host can serve only one region.
        is_one_host = "{region}" not in (settings.setting(self._params, ENDPOINT) or REGION_URL)
        return (listed if len(listed) == 1 else home) if is_one_host else listed | home

    def _through_endpoint(self, name: str, url: str) -> str:
        return settings.endpoint(self._params, ENDPOINT, url, name) if settings.setting(self._params, ENDPOINT) else url

    def _with_project(self, regions: list[Region]) -> list[Region]:
        projects = map_or_raise(lambda region: region.list_all("projects", _read_project), regions)
        everywhere = [project for found in projects for project in found]
        wanted, chosen = self._project or _only_name(everywhere), []
        for region, found in zip(regions, projects, strict=True):
            matches = [one for one in found if wanted.lower() == one.id.lower() or wanted == one.name]
            if len(matches) > 1:
                raise _no_project(f"several projects in {region.name} are called {printable(wanted)}", matches)
            chosen += [replace(region, project=project) for project in matches]
        if not chosen:
            searched = ", ".join(region.name for region in regions) or "any region"
            raise _no_project(f"there is no project {printable(wanted)} in {searched}", everywhere)
        return chosen


def _read_list(body: object) -> list[object]:
    if not isinstance(body, list):
        raise TypeError("expected a list")
    return body


def _usual_url(region: str) -> str:
    return settings.endpoint({ENDPOINT: REGION_URL}, ENDPOINT, REGION_URL, region)


def _url_of(row: Mapping[str, Any]) -> str:
    listed = _VENDORS_URL.fullmatch(str(row.get("url")).lower())
    return listed[1] if listed else _usual_url(str(row["name"]))


def _read_project(row: Mapping[str, Any]) -> Project:
    project_id = replies.identifier(row["id"])
    if not re.fullmatch(r"[0-9A-Za-z-]+", project_id):
        raise ValueError("the id cannot go in a header")
    return Project(project_id, replies.as_text(row.get("name")) or project_id, row.get("state") == "deleting")


def _only_name(projects: Sequence[Project]) -> str:
    """Searching several projects would take two teams' clusters of one name for one."""
    names = {project.name for project in projects}
    if len(names) != 1:
        raise _no_project(f"no project is named, and the credentials reach {len(names) or 'none'}", projects)
    return names.pop()


def _no_project(problem: str, projects: Sequence[Project]) -> FleetError:
    known = printable(", ".join(sorted({f"{project.name} ({project.id})" for project in projects})))
    next_step = f"Set fluidstack_project or ATLAS_PROJECT_ID to one of {known}." if known else "Create one first."
    return FleetError(Kind.AUTH, problem, next_step, cloud=CLOUD)
