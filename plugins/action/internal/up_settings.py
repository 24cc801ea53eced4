"""Internal: checks the variables that are `up`'s own, so that a slip is refused before anything is rented."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ...plugin_utils import bytecode

with bytecode.kept():
    from ...module_utils.base import values
    from ...module_utils.base.errors import invalid
    from ...module_utils.node.network import mesh
    from ...module_utils.node.shared_folder import shared_folder
    from ...module_utils.node.slurm import slurm_config
    from ...module_utils.node.system.machine import NodeError
    from ...plugin_utils import misspellings
    from ...plugin_utils.action import Action
    from ...plugin_utils.inventory import ssh_config
    from ...plugin_utils.layers import ENGINES

OPTIONS = ("engine", "mesh", "shared_folder", "drain", "ssh_config", "allow_shrink", "count", "replace", "name")
ROLE_VARIABLES = (
    "mesh_state",
    "mesh_port",
    "mesh_network",
    "ray_wheelhouse",
    "ray_wheelhouse_on_nodes",
    "shared_folder_path",
    "shared_folder_protocol",
    "slurm_settings",
)


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        self.refuse_misspellings(
            misspellings.with_prefix("cluster_", "node_", "mesh_", "ray_", "shared_folder_", "slurm_")
        )
        options = self.cluster_options(OPTIONS)
        variables = self.given("", ROLE_VARIABLES)
        try:
            _check_role_variables(variables)
            ssh_config.check_target(options.get("ssh_config"))
            return {**_settings(options, self.args["default_engine"])}
        except NodeError as error:
            raise invalid(str(error)) from None


def _settings(options: Mapping[str, Any], default_engine: str) -> dict[str, Any]:
    engine = values.choice("cluster_engine", options["engine"], (*ENGINES, "none")) if "engine" in options else None
    is_auto = str(options.get("mesh", "auto")).strip().lower() == "auto"
    wants_mesh = None if is_auto else values.boolean("cluster_mesh", options["mesh"])
    may_shrink = "count" in options and values.boolean("cluster_allow_shrink", options.get("allow_shrink", False))
    folder = shared_folder.parse_path("cluster_shared_folder", options.get("shared_folder"))
    steps = {
        "remember_keys": values.items(options.get("replace")) and "name" in options,
        "drain": values.boolean("cluster_drain", options.get("drain", True)) and may_shrink,
    }
    return {
        "engine": engine,
        "default_engine": default_engine,
        "mesh": wants_mesh,
        "shared_folder": folder,
        "needs_root": (engine or default_engine) != "none" or bool(wants_mesh or folder),
        "first_steps": [step for step, is_due in steps.items() if is_due],
    }


def _check_role_variables(variables: Mapping[str, Any]) -> None:
    if "mesh_state" in variables:
        raise invalid("mesh_state is for the mesh role alone", "The up playbook takes cluster_mesh=true or false.")
    if "shared_folder_path" in variables:
        raise invalid("shared_folder_path is for the role alone", "The up playbook takes cluster_shared_folder.")
    values.choice("shared_folder_protocol", variables.get("shared_folder_protocol", "auto"), shared_folder.PROTOCOLS)
    if "mesh_port" in variables:
        values.whole_number("mesh_port", variables["mesh_port"], 1, 65535)
    if "mesh_network" in variables:
        mesh.parse_network(str(variables["mesh_network"]))
    slurm_config.check_settings(variables.get("slurm_settings", {}))
    is_on_nodes = values.boolean("ray_wheelhouse_on_nodes", variables.get("ray_wheelhouse_on_nodes", False))
    wheelhouse = variables.get("ray_wheelhouse")
    if wheelhouse and not is_on_nodes and not os.path.isdir(os.path.expanduser(wheelhouse)):
        raise invalid("ray_wheelhouse is not a folder on the controller")
