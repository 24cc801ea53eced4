"""The teams' roles on what the playbook makes. Teams that were never named, and single users, keep theirs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from .choices import Choices
from .site import Site, variables_of
from .step import Step

# A variable of the templates' inventory. By it a later run finds the teams that are no longer named.
RECORD = "gpufleet_awx_teams"
# The role module's option for each endpoint.
_OPTIONS = {
    "job_templates": "job_templates",
    "workflow_job_templates": "workflows",
    "inventories": "inventories",
    "projects": "projects",
    "credentials": "credentials",
}
_LAUNCHED = ("job_templates", "workflow_job_templates")


class Grant(NamedTuple):
    duty: str
    role: str
    endpoint: str
    name: str  # Without the prefix.


class Roles:
    def __init__(self, choices: Choices, site: Site, inventory: Json) -> None:
        self._choices, self._site, self._inventory = choices, site, inventory
        self._variables = variables_of(site.find("inventories", inventory["name"]), "variables")
        self._named = sorted({team for teams in choices.teams.values() for team in teams})
        self._known = sorted({*self._named, *self._variables.get(RECORD, ())})
        query = {"organization": site.organization_id}
        self._teams = (
            {row["name"]: row for row in site.read("teams", query)} if self._known and site.organization_id else {}
        )
        if site.organization_id and (missing := [team for team in self._named if team not in self._teams]):
            problem = f"the organization {choices.organization} has no team {', '.join(missing)}"
            raise invalid(problem, f"Its teams are: {', '.join(sorted(self._teams)) or 'none'}.")

    def steps(self, grants: Iterable[Grant]) -> Iterator[Step]:
        """`grants` has one for each of our objects, since administrators get them all."""
        if not self._known:
            return
        grants = list(grants)
        yield from self._record(self._known, self._variables.get(RECORD))
        for team in self._known:
            wanted = {grant[1:] for grant in grants if team in self._choices.teams[grant.duty]}
            held = self._held(team, {grant[2:] for grant in grants})
            # Whatever else it holds on a template could let it skip the approval.
            surplus = {one for one in held - wanted if one[1] in _LAUNCHED or one[0] == "admin"}
            yield from self._changes(team, surplus, "absent")
            yield from self._changes(team, wanted - held, "present")
        yield from self._record(self._named, self._known)

    def _held(self, team: str, objects: set[tuple[str, str]]) -> set[tuple[str, str, str]]:
        ids = {role["id"] for role in self._site.below("teams", self._teams.get(team), "roles")}
        return {
            (field.removesuffix("_role"), endpoint, name)
            for endpoint, name in objects
            if (row := self._site.find(endpoint, name))
            for field, role in row["summary_fields"]["object_roles"].items()
            if role["id"] in ids
        }

    def _changes(self, team: str, roles: set[tuple[str, str, str]], state: str) -> Iterator[Step]:
        by_role: dict[str, Json] = defaultdict(lambda: defaultdict(list))
        for role, endpoint, name in sorted(roles):
            by_role[role][_OPTIONS[endpoint]].append(self._choices.named(name))
        for role, objects in by_role.items():
            where = {"lookup_organization": self._choices.organization, **objects}
            yield Step("role", {"teams": [team], "role": role, "state": state, **where}, label=f"{role} of {team}")

    def _record(self, teams: list[str], so_far: object) -> Iterator[Step]:
        if teams != so_far:
            variables = {**self._variables, RECORD: teams}
            yield Step.of(self._choices, "inventory", self._inventory, variables=variables)
