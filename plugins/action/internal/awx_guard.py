"""Internal: refuses unless the `clusters` of that name belong to the AWX user who launched the job."""

from __future__ import annotations

from ...module_utils.base import values
from ...module_utils.base.values import Json
from ...plugin_utils.action import Action
from ...plugin_utils.awx.launcher import Requester


class ActionModule(Action, connects=False):
    def execute(self) -> Json:
        name = values.cluster_name(self.cluster_options(["name"]).get("name", ""))
        Requester.of(self.task_vars).check(name, self.args["clusters"], may_be_new=self.args["may_be_new"])
        return {}
