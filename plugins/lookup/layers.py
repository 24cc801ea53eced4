# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: layers
short_description: Internal to the up playbook
description:
  - Whether the cluster gets a mesh, and which engine. It needs the node role's probe. Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  _terms:
    description: The head group and the worker group.
    required: true
  spec:
    description: The checked settings of the playbook.
    type: dict
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils import layers
from ..plugin_utils.inventory.members import cluster_members


class LookupModule(LookupBase):
    def run(self, terms: Sequence[str], variables: Mapping[str, Any], **options: Any) -> list[dict[str, Any]]:
        members = [
            {**member, "private_ip": variables["hostvars"][member["name"]].get("gpufleet_private_ip")}
            for member in cluster_members(terms, variables, "_node_probe")
        ]
        return [layers.choose(options["spec"], members)]
