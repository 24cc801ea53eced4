"""Internal: checks the variables that are `up`'s own, so that a slip is refused before anything is rented."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils import values
from ..module_utils.errors import FleetError, invalid
from ..module_utils.node import mesh, slurm_config
from ..module_utils.node.machine import NodeError
from ..plugin_utils import ssh_config
from ..plugin_utils.layers import ENGINES
from ..plugin_utils.switches import switch
from ..plugin_utils.variables import cluster_variables

OPTIONS = ("engine", "mesh", "drain", "ssh_config", "allow_shrink", "count")
ROLE_VARIABLES = (
    "_up_default_engine",
    "mesh_state",
    "mesh_port",
    "mesh_network",
    "ray_wheelhouse",
    "ray_wheelhouse_on_nodes",
    "slurm_settings",
)


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        options = cluster_variables(self._templar, task_vars, OPTIONS)
        templated = self._templar.template({name: task_vars[name] for name in ROLE_VARIABLES if name in task_vars})
        variables = {name: value for name, value in templated.items() if not values.is_blank(value)}
        try:
            _check_role_variables(variables)
            ssh_config.check_target(options.get("ssh_config"))
            return {"changed": False, **_wishes(options, variables.get("_up_default_engine", "ray"))}
        except (FleetError, NodeError) as error:
            return {"failed": True, "msg": str(error), "error_kind": "invalid"}


def _wishes(options: Mapping[str, Any], default_engine: str) -> dict[str, Any]:
    engine = values.choice("cluster_engine", options["engine"], (*ENGINES, "none")) if "engine" in options else None
    is_auto = str(options.get("mesh", "auto")).strip().lower() == "auto"
    wants_mesh = None if is_auto else switch("cluster_mesh", options["mesh"])
    may_shrink = "count" in options and switch("cluster_allow_shrink", options.get("allow_shrink", False))
    return {
        "engine": engine,
        "default_engine": default_engine,
        "mesh": wants_mesh,
        "needs_root": (engine or default_engine) != "none" or bool(wants_mesh),
        "drains": switch("cluster_drain", options.get("drain", True)) and may_shrink,
    }


def _check_role_variables(variables: Mapping[str, Any]) -> None:
    if "mesh_state" in variables:
        raise invalid("mesh_state is for the mesh role alone", "The up playbook takes cluster_mesh=true or false.")
    if "mesh_port" in variables:
        values.whole_number("mesh_port", variables["mesh_port"], 1, 65535)
    if "mesh_network" in variables:
        mesh.parse_network(str(variables["mesh_network"]))
    slurm_config.check_settings(variables.get("slurm_settings", {}))
    is_on_nodes = switch("ray_wheelhouse_on_nodes", variables.get("ray_wheelhouse_on_nodes", False))
    wheelhouse = variables.get("ray_wheelhouse")
    if wheelhouse and not is_on_nodes and not os.path.isdir(os.path.expanduser(wheelhouse)):
        raise invalid("ray_wheelhouse is not a folder on the controller")
