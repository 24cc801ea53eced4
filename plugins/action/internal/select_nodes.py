"""Internal: describes one cluster's nodes as inventory hosts.

With `allow_degraded`, a cluster that is not ready gives the nodes that are, and its `problems`.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.base.errors import FleetError, Kind, invalid
from ...plugin_utils.action import CLOUD_DEFAULTS, Action
from ...plugin_utils.inventory import direct, hosts

# A role's parameters end with the role, and the node role needs these in a later play.
FIREWALL_VARIABLE = "_gpufleet_firewall"
FIREWALL_OPTIONS = ("ports", "keep_ports", "allowed_cidrs", "ssh_cidrs")


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        options = self.cluster_options((*hosts.OPTIONS, "name"))
        access = hosts.Access.parse(options)
        return self._select(self.args["clusters"], access, options, self.args["allow_degraded"])

    def _select(
        self,
        clusters: Sequence[dict[str, Any]],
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
        if not found or [host.variables["gpufleet_rank"] for host in found] != list(range(clusters[0]["count"])):
            problems.append("a rank is missing")
        if allow_degraded:
            found = [host for host in found if not host.not_ready]
        if not found or (problems and not allow_degraded):
            if allow_degraded or self.args.get("planned"):
                return {"hosts": [], "group": None, "problems": problems}
            raise FleetError(Kind.UNAVAILABLE, f"{name} is not ready ({'; '.join(problems)})", "Run up first.")

        found = direct.with_user_settings(self, found)
        # Named after these very nodes, so it can hold no host of the user's and none that has been removed.
        members = "".join(host.name + host.variables["gpufleet_id"] for host in found)
        group = f"_gpufleet_{hashlib.sha256(members.encode()).hexdigest()[:10]}" if self.args["own_groups"] else None
        rules = {FIREWALL_VARIABLE: self._firewall_rules(found[0])}
        return {
            "group": group,
            "problems": problems,
            "hosts": [
                {
                    "name": host.name,
                    "groups": host.groups + ([group, f"{group}_{host.variables['gpufleet_role']}"] if group else []),
                    "variables": host.variables | rules,
                }
                for host in found
            ],
        }

    def _firewall_rules(self, first: hosts.InventoryHost) -> dict[str, Any]:
        """What an earlier call asked for this same cluster holds, unless this one says otherwise."""
        hostvars = self.task_vars["hostvars"]
        known = hostvars[first.name] if first.name in self.task_vars["groups"]["all"] else {}
        earlier = known.get(FIREWALL_VARIABLE, {}) if known.get("gpufleet_id") == first.variables["gpufleet_id"] else {}
        defaults = {name: one for name, one in self.module_defaults(CLOUD_DEFAULTS).items() if name in FIREWALL_OPTIONS}
        return {**earlier, **defaults, **self.cluster_options(FIREWALL_OPTIONS, self.args["fallbacks"])}
