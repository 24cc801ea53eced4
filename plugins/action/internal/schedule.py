"""Internal: the schedule playbook's work. `step` is `settings`, or `apply` with what the user's shell has `found`."""

from __future__ import annotations

import os
from pathlib import Path

from ansible.utils.display import Display

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.entry.options import argument_spec
from ...plugin_utils import compat, misspellings, own_process
from ...plugin_utils.action import ALL_MODULES, Action
from ...plugin_utils.inventory import hosts
from ...plugin_utils.inventory.login_key import derive_public_key
from ...plugin_utils.reap_webhook import WARN_BEFORE
from ...plugin_utils.schedule import schedule, script

WEBHOOK = "GPUFLEET_REAP_WEBHOOK"
USUAL = {"action": "install", "name": "reap", "every": "10m", "with": "auto"}


class ActionModule(Action, connects=False):
    def execute(self) -> Json:
        self.refuse_misspellings(misspellings.with_prefix("schedule_", "reap_"))
        given = USUAL | self.given("schedule_", [*USUAL, "environment_file"])
        action = values.choice("schedule_action", given["action"], ("install", "show", "remove"))
        if self.args["step"] == "settings":
            return {"installs": action == "install"}
        named = schedule.Schedule(str(given["name"]).strip().lower())
        try:
            if action == "install":
                changed = self._install(named, given)
            else:
                changed = action == "remove" and named.remove(check_mode=self.check_mode)
            described = named.describe()
        except OSError as error:
            raise FleetError(Kind.UNAVAILABLE, f"could not {action} the schedule: {printable(error)}") from None
        is_planned = changed and self.check_mode
        told = [f"This run would {action} the schedule {named.name}."] if is_planned else schedule.lines(described)
        Display().display("\n".join(told))
        return {"changed": changed, "schedule": described}

    def _install(self, named: schedule.Schedule, given: Json) -> bool:
        minutes, scheduler = schedule.minutes_of(given["every"]), named.choose(given["with"])
        secrets = Path(str(given["environment_file"])).expanduser().absolute() if "environment_file" in given else None
        if secrets:
            script.check_environment_file(secrets)
        variables = self._variables()
        if "webhook" in self.given("reap_", ["webhook"]) or (os.environ.get(WEBHOOK) and not secrets):
            Display().warning(
                f"The webhook is a secret, and is not copied. Put {WEBHOOK} in schedule_environment_file."
            )
        text = script.text(_environment(), secrets, variables)
        Display().display(f"A trial run without your shell, in check mode:\n{script.rehearse(text)}")
        changed = named.install(scheduler, minutes, text, check_mode=self.check_mode)
        only = f"only {variables['cluster_name']} on " if "cluster_name" in variables else ""
        clouds = ", ".join(variables["cluster_clouds"])
        Display().display(f"It reaps {only}{clouds}. After you add a cloud, install it again.")
        for doubt in filter(None, [scheduler.doubt(), variables["reap_idle"] and _doubt_about_key(variables)]):
            Display().warning(doubt)
        return changed

    def _variables(self) -> Json:
        """Named, a cloud whose credentials are gone fails the run. So does another account than the shell's."""
        found, spec = self.args["found"], argument_spec("internal.reap_clouds")
        options = self.module_defaults([ALL_MODULES]) | self.cluster_options([*spec, *hosts.OPTIONS])
        in_use = sorted({*found["ready"], *found["broken"]} - set(found["passed_over"]))
        clouds = [str(one).lower() for one in values.items(options.get("clouds"))] or in_use
        if not clouds:
            raise invalid("no cloud has credentials in this shell", "Log in, or name the clouds in cluster_clouds.")
        accounts = {one["cloud"]: one["account"] for one in found["accounts"] if one["ready"] and one["account"]}
        expected = options.get("expect_account") or {cloud: accounts[cloud] for cloud in clouds if cloud in accounts}
        options = {"ssh_private_key_file": compat.private_key_file() or None} | options
        plain = script.plain_options(options) | {"clouds": clouds, "expect_account": expected}
        idle = values.boolean("reap_idle", self.given("reap_", ["idle"]).get("idle", True))
        own = {f"reap_{name}": str(one) for name, one in self.given("reap_", ["warn_before"]).items()}
        values.duration_or_off("reap_warn_before", own.get("reap_warn_before", WARN_BEFORE))
        return {**{f"cluster_{name}": value for name, value in plain.items()}, **own, "reap_idle": idle}


def _environment() -> dict[str, str]:
    """The user's ansible.cfg is left out: its inventory or its vault could keep the reaper from starting."""
    return script.plain_environment() | {
        "ANSIBLE_COLLECTIONS_PATH": str(own_process.COLLECTIONS),
        "ANSIBLE_STDOUT_CALLBACK": "gpufleet.cloud.brief",
        "ANSIBLE_SSH_COMMON_ARGS": compat.ssh_setting("ssh_common_args"),
        "ANSIBLE_INVENTORY": os.devnull,
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        "ANSIBLE_LOCALHOST_WARNING": "false",
    }


def _doubt_about_key(variables: Json) -> str | None:
    named = variables.get("cluster_ssh_private_key_file")
    keys = [Path(named)] if named else [one.with_suffix("") for one in Path.home().glob(".ssh/id_*.pub")]
    if any(derive_public_key(str(key)) for key in keys):
        return None
    return (
        "The reaper has no ssh-agent, and no key without a passphrase was found: it will remove expired clusters, "
        "but not idle ones. Name such a key in cluster_ssh_private_key_file."
    )
