"""Reaching rented nodes from a task on the controller: all at once, whatever Ansible's forks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from ansible.utils.display import Display

from ...module_utils.base.parallel import map_or_raise
from ...module_utils.base.values import Json
from .. import compat
from ..action import Action
from . import hosts
from .ssh_command import command_line, login
from .user_settings import ARGUMENTS, UserSettings

NODES_AT_ONCE = 256
_KEY_VARIABLES = ("ansible_ssh_private_key_file", "ansible_private_key_file")


def with_user_settings(action: Action, found: Sequence[hosts.InventoryHost]) -> list[hosts.InventoryHost]:
    variables = action.task_vars
    sources = (Path(source) for source in variables.get("ansible_inventory_sources", []))
    folders = [*(one if one.is_dir() else one.parent for one in sources if one.exists()), action.playbook_folder]
    # The controller is in the group all, whose variables may also stand in an inventory file.
    is_of_all = "gpufleet_id" not in variables and variables["inventory_hostname"] == "localhost"
    known = {
        name: one
        for name, one in variables.items()
        if is_of_all and (name == ARGUMENTS or not name.startswith("ansible_"))
    }
    settings = UserSettings(*action.loader_and_templar, folders, known)
    applied = settings.apply(found)
    for warning in settings.warnings:
        Display().warning(warning)
    return applied


def running_hosts(action: Action, clusters: Sequence[Json]) -> list[hosts.InventoryHost]:
    """Two of them may have one name."""
    access = hosts.Access.parse(action.cluster_options(hosts.OPTIONS))
    one_by_one = ({**cluster, "nodes": [node]} for cluster in clusters for node in cluster["nodes"])
    return [host for one in one_by_one for host in hosts.inventory_hosts([one], access) if not host.not_ready]


def ask_all(action: Action, clusters: Sequence[Json], question: Callable[[Json, str], Json | None]) -> dict[str, Json]:
    """The answers by node id. `question` gets a login for `remote`, and the id."""
    key_file = next(iter(action.given("", _KEY_VARIABLES).values()), compat.private_key_file())
    shared = {name: compat.ssh_setting(name) for name in ("ssh_executable", "ssh_args", "ssh_extra_args")}

    def ask(host: hosts.InventoryHost) -> Json | None:
        own = host.variables
        options = {
            **shared,
            "host": own["ansible_host"],
            "port": own["ansible_port"],
            "remote_user": own["ansible_user"],
            "private_key_file": own.get(_KEY_VARIABLES[0], key_file),
            "ssh_common_args": own[ARGUMENTS],
        }
        return question(login(own, command_line(options.get)), own["gpufleet_id"])

    asked = with_user_settings(action, running_hosts(action, clusters))
    answers = zip(asked, map_or_raise(ask, asked, NODES_AT_ONCE), strict=True)
    return {host.variables["gpufleet_id"]: answer for host, answer in answers if answer is not None}
