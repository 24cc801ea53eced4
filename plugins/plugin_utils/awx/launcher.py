"""The AWX user who launched a job: they own what it rents, and a requester may touch nothing else."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.base import awx_job, values
from ...module_utils.base.errors import FleetError, Kind, printable
from ...module_utils.base.values import Json
from ...module_utils.model import marks

# Variables of our templates. The scope is `all` or `own`.
PREFIX, SCOPE = "gpufleet_awx_prefix", "gpufleet_awx_scope"
PLAYBOOK, MAY_RENT = "gpufleet_awx_playbook", "gpufleet_awx_may_rent"
USER = "awx_user_name"


def environment(variables: Mapping[str, Any]) -> dict[str, str]:
    if "awx_job_id" not in variables:
        return {}
    own = {awx_job.OWN_VARIABLE: "1"} if variables.get(SCOPE) == "own" else {}
    return {awx_job.VARIABLE: str(variables.get(PREFIX, "")), **own}


@dataclass(frozen=True)
class Requester:
    name: str

    @classmethod
    def of(cls, variables: Mapping[str, Any]) -> Requester:
        if not (name := values.text(variables.get(USER))):
            problem = "this template acts for the user who launches it, and a schedule has none"
            raise FleetError(Kind.AUTH, problem, "Launch it yourself.")
        return cls(name)

    @property
    def name_prefix(self) -> str:
        """It has no hyphen of its own, so that `al` does not own the clusters of `al-bo`."""
        return re.sub(r"[^a-z0-9]", "", self.name.lower().partition("@")[0]) + "-"

    def check(self, name: str, clusters: Sequence[Json], *, may_be_new: bool) -> None:
        if not (clusters or may_be_new):
            raise FleetError(Kind.INVALID, f"there is no cluster {name}", "The status template lists the clusters.")
        for cluster in clusters:
            if cluster["stores_owner"] and not marks.is_owner(cluster["owner"], self.name):
                self._refuse(name, f"its owner is {cluster['owner']}" if cluster["owner"] else "it has no owner")
            if not cluster["stores_owner"] and not name.startswith(self.name_prefix):
                self._refuse(name, f"{cluster['cloud']} stores no owner, and yours there begin with {self.name_prefix}")

    def _refuse(self, name: str, reason: str) -> None:
        problem = f"{name} is not a cluster of {printable(self.name)}: {reason}"
        raise FleetError(Kind.CONFLICT, problem, "Choose another name, or ask an administrator.")


def owner_options(variables: Mapping[str, Any], cluster: object) -> Json:
    """For a lifecycle module, over whatever the variables say."""
    if variables.get(SCOPE) != "own":
        return {"default_owner": str(variables[USER])} if SCOPE in variables and variables.get(USER) else {}
    requester = Requester.of(variables)
    # An `owner` rules out the clouds that store none, where no other name would be the requester's.
    fits_any_cloud = str(cluster).strip().startswith(requester.name_prefix)
    return {"owner": None if fits_any_cloud else requester.name, "default_owner": requester.name, "take_over": False}
