"""Internal: lists the nodes that the health playbook examines, from the inventory or else from `clusters`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, Kind, invalid
from ...module_utils.base.values import Json
from ...plugin_utils.action import Action
from ...plugin_utils.health.settings import DEFAULTS, Settings
from ...plugin_utils.inventory import hosts

# Not play variables, which would beat the settings of a user's own hosts.
RENTED_HOST_VARIABLES = {"ansible_pipelining": True, "ansible_python_interpreter": "auto_silent"}


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        options = self.cluster_options((*hosts.OPTIONS, "name"))
        if "clusters" in self.args:
            found = _rented(self.args["clusters"], options)
        else:
            settings = Settings.parse(self.given("health_", DEFAULTS))
            found = _own(self.task_vars, settings, values.text(options.get("name")))
        visited = [entry["name"] for entry in found["node_list"] if not entry["not_ready"]]
        return {"visited": visited, **found}


def _own(task_vars: Json, settings: Settings, name: str | None) -> dict[str, Any]:
    """Hosts that we did not rent. None, if the name is to be looked up in the clouds."""
    heads, workers = (task_vars["groups"].get(group, []) for group in (settings.head_group, settings.worker_group))
    clusters = {
        host: variables.get("gpufleet_cluster")
        for host in (*heads, *workers)
        if (variables := task_vars["hostvars"][host]).get("gpufleet_managed_by") != "gpufleet"
    }
    if not name and not clusters:
        groups = f"{settings.head_group} and {settings.worker_group}"
        raise invalid("cluster_name is not set", f"For hosts of your own, give an inventory with the groups {groups}.")
    if not name and len(set(clusters.values())) > 1:
        raise invalid("the inventory holds several clusters", "Set cluster_name to the gpufleet_cluster of one.")
    members = [host for host, cluster in clusters.items() if not name or cluster == name]
    return {"node_list": [{"name": host, "is_head": host in heads, "not_ready": None} for host in members], "hosts": []}


def _rented(clusters: Sequence[Json], options: Json) -> dict[str, Any]:
    if not clusters:
        raise invalid(f"there is no cluster {options['name']}", "The status playbook lists the clusters.")
    if len(clusters) > 1:
        raise FleetError(Kind.CONFLICT, f"{options['name']} exists on several clouds", "Pick one with cluster_clouds.")
    by_rank = {
        one.variables["gpufleet_rank"]: one for one in hosts.inventory_hosts(clusters, hosts.Access.parse(options))
    }
    node_list = []
    for rank in range(clusters[0]["count"]):
        host = by_rank.get(rank)
        node_list.append(
            {
                "name": host.name if host else f"{clusters[0]['name']}-{f'worker-{rank}' if rank else 'head'}",
                "is_head": rank == 0,
                "node_id": host and host.variables["gpufleet_id"],
                "not_ready": host.not_ready if host else "missing",
            }
        )
    return {
        "node_list": node_list,
        "hosts": [
            {"name": host.name, "groups": host.groups, "variables": host.variables | RENTED_HOST_VARIABLES}
            for host in by_rank.values()
            if not host.not_ready
        ],
    }
