"""Taking out of AWX what the playbook has made."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...module_utils.base.errors import FleetError, Kind, printable
from ...module_utils.base.values import Json
from . import credentials, notifications
from .choices import Choices
from .site import Site, variables_of
from .step import Step
from .templates import TWIN, WEBHOOK

STATUS, REAP = "status", "reap"
STATUS_SECONDS = 900
FORCE = "Nothing was removed. Delete the clusters first, or set awx_force=true."


def steps(objects: Json, choices: Choices, site: Site) -> Iterator[Step]:
    templates = [name for one in objects["job_templates"] for name in (one["name"], TWIN.format(one["name"]))]
    kinds = dict(objects["credential_types"])
    kinds |= {WEBHOOK: objects["reap_webhook"]["credential_type"]} if "reap_webhook" in objects else {}
    made = {
        ("workflow_job_template", "workflow_job_templates"): [one["name"] for one in objects["workflows"]],
        # A run that is cut short can be checked again for as long as there is a reaper. Schedules go with templates.
        ("job_template", "job_templates"): sorted(templates, key=lambda name: (name == STATUS, name == REAP)),
        ("inventory", "inventories"): [one["name"] for one in objects["inventories"].values()],
        ("project", "projects"): [objects["project"]["name"]],
        ("notification_template", "notification_templates"): list(notifications.KINDS),
        ("execution_environment", "execution_environments"): [objects["execution_environment"]["name"]],
    }
    for (module, endpoint), names in made.items():
        for name in (name for name in names if site.find(endpoint, name)):
            yield Step.of(choices, module, {"name": name}, state="absent")
    yield from _credentials(kinds, choices, site)


def _credentials(kinds: Json, choices: Choices, site: Site) -> Iterator[Step]:
    types, gone = {row["id"]: row for row in site.credential_types}, set()
    for name in (name for owner in kinds for name in (owner, credentials.SET_ASIDE.format(owner))):
        if (row := site.find("credentials", name)) and row["name"] not in choices.credentials.values():
            gone.add(row["id"])
            kind = types[row["credential_type"]]["name"]
            yield Step.of(choices, "credential", {"name": name}, credential_type=kind, state="absent")
    ours = {name for kind in kinds.values() for name in (kind["name"], credentials.SECOND_NAME.format(kind["name"]))}
    # All of AWX shares them.
    for row in (row for row in types.values() if row["name"] in ours and not row["managed"]):
        if gone >= {one["id"] for one in site.read("credentials", {"credential_type": row["id"]})}:
            yield Step("credential_type", {"name": row["name"], "state": "absent"})


def clouds_to_ask(site: Site) -> list[str]:
    """The reaper's, less those whose credential is still empty."""
    clouds = variables_of(site.find("job_templates", REAP), "extra_vars").get("cluster_clouds", [])
    return [cloud for cloud in clouds if not (row := site.find("credentials", cloud)) or any(row["inputs"].values())]


def refuse_while_rented(choices: Choices, site: Site, clouds: list[str], run: Callable[[Step], Json]) -> None:
    """Only AWX has the clouds' credentials, so its own status template must tell."""
    asked = {"extra_vars": {"cluster_clouds": clouds}, "wait": True, "interval": 1, "timeout": STATUS_SECONDS}
    try:
        job = run(Step.of(choices, "job_launch", {"name": STATUS}, **asked))
        (row,) = site.read(f"jobs/{job['id']}", {})
        found = row["artifacts"]["gpufleet_result"]
    except (FleetError, KeyError) as error:
        problem = f"AWX did not list the clusters, so some may be left without their reaper: {printable(error)}"
        raise FleetError(Kind.UNAVAILABLE, problem, "Nothing was removed. Mend that, or set awx_force=true.") from None
    left = [f"{one['name']} on {one['cloud']}" for one in found["clusters"] if one["managed_by"] == "gpufleet"]
    left += [
        f"what is left of {one['cluster']} on {one['cloud']}" for one in found["leftovers"] if not one["holds_data"]
    ]
    if left:
        raise FleetError(Kind.CONFLICT, f"these would lose their reaper: {', '.join(dict.fromkeys(left))}", FORCE)
