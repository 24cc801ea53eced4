"""Internal: stands in front of the roles' modules, to which meta/runtime.yml leads it."""

from __future__ import annotations

from typing import Any

from ...plugin_utils import bytecode

with bytecode.kept():
    from ...modules.internal import (
        mesh_await,
        mesh_configure,
        mesh_prepare,
        node_configure,
        node_probe,
        node_reach,
        ray_await,
        ray_install,
        ray_probe,
        ray_service,
        ray_token,
        shared_folder,
        slurm_await,
        slurm_install,
        slurm_keys,
        slurm_service,
    )
    from ...plugin_utils.nodes import program
    from ...plugin_utils.nodes.action import NodeAction

MODULES = (
    mesh_await,
    mesh_configure,
    mesh_prepare,
    node_probe,
    node_reach,
    ray_await,
    ray_probe,
    ray_service,
    ray_token,
    shared_folder,
    slurm_await,
    slurm_install,
    slurm_keys,
    slurm_service,
    node_configure,
    ray_install,
)
program.code(*MODULES)  # Reads their sources before Ansible forks, and so once for all hosts.


class ActionModule(NodeAction):
    def execute(self) -> dict[str, Any]:
        (module,) = (one for one in MODULES if one.__name__.endswith(f".{self.module_name}"))
        return self.work_on_node(module, self.args)
