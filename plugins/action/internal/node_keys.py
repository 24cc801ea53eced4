"""Internal: who may log in to a node. `step` names the method."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence

from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.entry import remote
from ...plugin_utils import output
from ...plugin_utils.action import Action
from ...plugin_utils.inventory import direct
from ...plugin_utils.inventory.members import Members
from ...plugin_utils.inventory.ssh_command import ssh_command
from ...plugin_utils.keys import authorized_keys
from ...plugin_utils.keys.authorized_keys import Node
from ...plugin_utils.keys.wanted import Wanted

ANSWER_SECONDS = 20
OWN_KEY = "Log in with another key that the nodes accept, or ask a colleague to revoke this one."


def _node(read: Json) -> Node:
    return Node(read["key_node"], read["lines"])


class ActionModule(Action):
    def execute(self) -> Json:
        arguments = dict(self.args)
        return dict(getattr(self, f"_{arguments.pop('step')}")(**arguments))

    def _remember(self, clusters: Sequence[Json]) -> Json:
        """On the controller, before nodes are replaced: they may be the only ones that know the keys."""

        def ask(login: Json, __: str) -> Json | None:
            text = remote.run_script(login, authorized_keys.READ, timeout=ANSWER_SECONDS)
            return None if text is None else {"lines": authorized_keys.lines_in(text)}

        return {"nodes": [{"key_node": one, **found} for one, found in direct.ask_all(self, clusters, ask).items()]}

    def _read(self) -> Json:
        lines = authorized_keys.lines_in(self._run("read", authorized_keys.READ))
        node = Node(self.given("gpufleet_", ["id"]).get("id"), lines)
        if revoked := Wanted.read(self).revoked & {key.fingerprint for key in node.keys}:
            own = self._own_fingerprint()
            if own in revoked:
                raise invalid(f"node_revoked_keys names {own}, the key with which this run logs in", OWN_KEY)
        return {"key_node": node.id, "lines": lines}

    def _change(self, members: Json, departed: Sequence[Json]) -> Json:
        name, me = self.task_vars["inventory_hostname"], _node(self.given("", [members["results"]])[members["results"]])
        inheritance = Members(self, **members).summary(
            "keys", lambda found: authorized_keys.heritage([*map(_node, departed), *map(_node, found)])
        )
        change = authorized_keys.plan(me, inheritance, Wanted.read(self))
        if change and not self.check_mode:
            self._run("change", authorized_keys.CHANGE, change.as_input)
        added = filter(None, map(authorized_keys.key_of, change.added))
        told = [
            *(f"lets in {key.fingerprint}" for key in added),
            *(f"revokes {key.fingerprint}" for key in change.removed),
        ]
        if told:
            output.show([f"  {name}: {'in a real run, ' if self.check_mode else ''}{', '.join(told)}"])
        warning = "GCP's guest agent may put a revoked key back: remove it from the nodes' ssh-keys metadata too."
        warnings = [warning] * any(map(me.is_kept_by_google, change.removed))
        return {"changed": bool(change), **({"warnings": warnings} if warnings else {})}

    def _run(self, verb: str, script: str, text: str = "") -> str:
        status, printed, errors = self.run_script(script, text)
        if status:
            problem = f"could not {verb} the authorized keys of {self.task_vars['inventory_hostname']}"
            raise FleetError(Kind.UNAVAILABLE, f"{problem}: {printable(errors)}")
        return printed

    def _own_fingerprint(self) -> str | None:
        """Only ssh knows which key it takes, of the agent's, the usual files and those in its config."""
        ssh, *arguments = ssh_command(self)
        done = subprocess.run(
            [ssh, "-v", *arguments, "/bin/sh -c true"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            problem = "a second login failed, so it is unknown which key this run uses, and none was revoked"
            raise FleetError(Kind.UNAVAILABLE, problem, "Put your key in the SSH agent, and run again.")
        accepted = re.findall(r"Server accepts key: .*(SHA256:[A-Za-z0-9+/]{43})", done.stderr)
        return str(accepted[-1]) if accepted else None
