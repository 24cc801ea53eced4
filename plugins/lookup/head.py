# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: head
short_description: Internal to the roles
description:
  - The head of the current host's cluster. Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  _terms:
    description: The head group.
    required: true
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils.base.errors import FleetError
from ..plugin_utils.inventory.members import head_of


class LookupModule(LookupBase):
    def run(self, terms: Sequence[str], variables: Mapping[str, Any], **__: Any) -> list[str]:
        try:
            return [head_of(terms[0], variables)]
        except FleetError as error:
            raise AnsibleLookupError(f"{variables['inventory_hostname']} {error}") from None
