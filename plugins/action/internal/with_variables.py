"""Internal: runs the cloud module `module`, with each option taken from the variable `cluster_<option>`.

`options` are fixed by the task, and those in `without` are left out. `fallbacks` fill in for variables that are not
set, and `node_fallbacks` for the node role's. `roles_follow` says that the nodes will have to run our roles.
A failure is cut down to its message, unless `whole_failure` is set.
"""

from __future__ import annotations

import json
import sys
from typing import Any

from ansible.errors import AnsibleUndefinedVariable
from ansible.utils.display import Display

from ...plugin_utils import bytecode

with bytecode.kept():
    from ...module_utils.base.values import Json
    from ...module_utils.entry import opt_in, registry
    from ...module_utils.entry.options import argument_spec
    from ...module_utils.node.idle import idle
    from ...module_utils.spec import settings
    from ...plugin_utils import arguments, failures
    from ...plugin_utils.action import ALL_MODULES
    from ...plugin_utils.awx import launcher
    from ...plugin_utils.inventory import hosts
    from ...plugin_utils.inventory.login_key import public_half
    from .. import controller

# Dropping one of these would widen a teardown. No other slip may block one.
TEARDOWN_GUARDS = {"name", "workers_only", "only_launch", "only_expired", "owner", "expect_account", "clouds"}


class ActionModule(controller.ActionModule):
    def execute(self) -> dict[str, Any]:
        asked, module = dict(self.args), str(self.args["module"])
        if module == "cluster" and asked["options"]["state"] == "present":
            self._check_access()
        options = self._options(module, asked)
        if module == "cluster":
            options |= launcher.owner_options(self.task_vars, options["name"])
        elif module == "offer_info" and launcher.SCOPE in self.task_vars:
            asked_for = launcher.owner_options(self.task_vars, self.cluster_options(["name"]).get("name"))
            options |= {"owner": asked_for["owner"]} if "owner" in asked_for else {}
        is_renting = options.get("state") == "present"
        if is_renting:
            login_key = public_half(self.cluster_options(["ssh_private_key_file"]).get("ssh_private_key_file"))
            options["ssh_public_keys"] = options.get("ssh_public_keys") or login_key
            options |= {"login_key": login_key} if module == "internal.preflight" else {}
        if asked.get("roles_follow"):
            options.setdefault("check_python", True)
        if (is_renting or module == "offer_info") and self._stops_when_idle(asked.get("node_fallbacks", {})):
            options["stoppable"] = True
        self.args.clear()
        self.args.update(options)
        is_here = module == "cluster_info" and self._may_list_here()
        result = self._list_here(options) if is_here else self.run_cloud_module(module)
        is_ours = result.get("failed") and "error_kind" in result
        return failures.shortened(result) if is_ours and not asked.get("whole_failure") else result

    def _check_access(self) -> None:
        """How the nodes are to be reached, before any is rented."""
        hosts.Access.parse(self.cluster_options(hosts.OPTIONS))
        self.refuse_misspellings(f"cluster_{name}" for name in ("state", "await_ssh", "ssh_timeout", *hosts.OPTIONS))

    def _may_list_here(self) -> bool:
        """A module's process takes longer to start than most listings take. On macOS a fork cannot use the network."""
        is_plain = self.is_local and not (self.becomes or self.task_environment())
        return is_plain and sys.platform == "linux" and settings.switch({}, "run_in_place", default=True)

    @bytecode.kept()
    def _list_here(self, options: Json) -> Json:
        # Not at the top: the reconciler and requests would add a tenth of a second to every other playbook.
        from ...module_utils.entry.module import Call, perform
        from ...modules import cluster_info

        spec = argument_spec("cluster_info")
        call = Call(arguments.checked(spec, options), self.check_mode)
        result = perform(call, cluster_info.list_clusters)
        shown = arguments.masked(spec, call.params, json.loads(json.dumps({**result, "warnings": call.warnings})))
        for warning in shown.pop("warnings"):
            Display().warning(warning)
        return shown

    def _options(self, module: str, asked: Json) -> dict[str, Any]:
        spec = argument_spec(module)
        # Only cluster_name says which cluster is changed. Left blank, it is refused in our own words.
        unnamed = {"name": ""} if spec.get("name", {}).get("required") else {}
        fixed = dict(asked.get("options", {}))
        options = self.module_defaults((ALL_MODULES, f"gpufleet.cloud.{module}")) | unnamed | fixed
        names = spec.keys() - {*fixed, *asked.get("without", ())}
        if module != "internal.auto_teardown":
            checked = names & TEARDOWN_GUARDS if options.get("state") in ("absent", "stopped") else names
            self.refuse_misspellings(f"cluster_{name}" for name in checked if not options.get(name))
        if "infra" not in spec:
            options |= opt_in.as_switches(self._places(asked.get("fallbacks")), registry.OPT_IN)
        return options | self.cluster_options(names, asked.get("fallbacks"))

    def _places(self, fallbacks: Json | None) -> Json:
        try:
            return self.cluster_options(["infra", "alternatives"], fallbacks)
        except AnsibleUndefinedVariable:
            return {}  # They are for a launch, which this step is not.

    def _stops_when_idle(self, fallbacks: Json) -> bool:
        try:
            given = {**fallbacks, **self.given("node_", ["idle_timeout", "idle_action"])}
        except AnsibleUndefinedVariable:
            return False  # It depends on a node's own variables.
        policy = idle.parse(given.get("idle_timeout"), given.get("idle_action"))
        return policy.get("action") == "stop" and policy.get("timeout", True) is not None
