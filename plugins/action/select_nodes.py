"""Internal: describes one cluster's nodes as inventory hosts. With no cluster it only checks the options.

With the variable `_cluster_allow_degraded`, a cluster that is not ready gives the nodes that are, and its `problems`.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.errors import FleetError, Kind, invalid
from ..plugin_utils import hosts
from ..plugin_utils.variables import cluster_variables


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        options = cluster_variables(self._templar, task_vars or {}, (*hosts.OPTIONS, "name"))
        try:
            access = hosts.Access.parse(options)
            if "clusters" not in self._task.args:
                return {"changed": False}
            allow_degraded = self._templar.template((task_vars or {}).get("_cluster_allow_degraded", False))
            return {"changed": False, **self._select(self._task.args["clusters"], access, options, allow_degraded)}
        except FleetError as error:
            return {"failed": True, "msg": str(error), "error_kind": error.kind.value}

    def _select(
        self,
        clusters: Sequence[Mapping[str, Any]],
        access: hosts.Access,
        options: Mapping[str, Any],
        allow_degraded: bool,
    ) -> dict[str, Any]:
        name = str(options.get("name", "")).strip()
        if not name or not clusters:
            problem = f"there is no cluster {name}" if name else "cluster_name is not set"
            raise invalid(problem, "The status playbook lists the clusters, and up makes one.")
        if len(clusters) > 1:
            raise FleetError(Kind.CONFLICT, f"{name} exists on several clouds", "Pick one with cluster_clouds.")
        found = [
            host
            for host in hosts.inventory_hosts(clusters, access)
            if host.variables["gpufleet_state"] != "terminating"
        ]
        problems = [f"{host.name}: {host.not_ready}" for host in found if host.not_ready]
        if not found or [host.variables["gpufleet_rank"] for host in found] != list(range(len(found))):
            problems.append("a rank is missing")
        if allow_degraded:
            found = [host for host in found if not host.not_ready]
        if not found or (problems and not allow_degraded):
            if allow_degraded or self._task.args.get("planned"):
                return {"hosts": [], "group": None, "problems": problems}
            raise FleetError(Kind.UNAVAILABLE, f"{name} is not ready ({'; '.join(problems)})", "Run up first.")

        # Named after these very nodes, so it can hold no host of the user's and none that has been removed.
        members = "".join(host.name + host.variables["gpufleet_id"] for host in found)
        group = (
            f"_gpufleet_{hashlib.sha256(members.encode()).hexdigest()[:10]}" if self._task.args["own_groups"] else None
        )
        return {
            "group": group,
            "problems": problems,
            "hosts": [
                {
                    "name": host.name,
                    "groups": host.groups + ([group, f"{group}_{host.variables['gpufleet_role']}"] if group else []),
                    "variables": host.variables,
                }
                for host in found
            ],
        }
