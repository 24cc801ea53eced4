# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: members
short_description: Internal to the roles
description:
  - The hosts of the current host's cluster, in rank order. Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  _terms:
    description: The head group and the worker group.
    required: true
  results:
    description: The name of a registered result to merge into each member.
    type: str
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.inventory.members import cluster_members


class LookupModule(LookupBase):
    def run(self, terms: Sequence[str], variables: Mapping[str, Any], **options: Any) -> list[dict[str, Any]]:
        return cluster_members(terms, variables, options.get("results", ""))
