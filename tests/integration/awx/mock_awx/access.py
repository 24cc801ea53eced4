"""Who may do what: teams hold roles on objects, and a role includes those below it."""

from typing import NamedTuple

ROLES = {
    "job_templates": ("admin", "execute", "read"),
    "workflow_job_templates": ("admin", "execute", "approval", "read"),
    "inventories": ("admin", "use", "adhoc", "update", "read"),
    "projects": ("admin", "use", "update", "read"),
    "credentials": ("admin", "use", "read"),
}


class User(NamedTuple):
    name: str
    teams: tuple | None = None  # None for a system administrator.


SUPERUSER = User("admin")


def may(store, user, role, resource):
    if user.teams is None:
        return True
    held = {
        one["name"]
        for one in store.all("roles", resource=resource["id"])
        if any(team["name"] in user.teams for team in store.linked(one, "teams"))
    }
    return bool(held) if role == "read" else bool(held & {role, "admin"})
