# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: results
short_description: Internal to the roles and playbooks
description:
  - What other hosts have registered, by host and by key. A result that a host lacks is empty.
    Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  _terms:
    description: A list of hosts, and a dictionary from keys to the names of registered variables.
    required: true
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms: Sequence[Any], variables: Mapping[str, Any], **__: Any) -> list[dict[str, Any]]:
        names, registered = terms
        hosts = ((str(name), variables["hostvars"][name]) for name in names)
        return [{name: {key: host.get(one) or {} for key, one in registered.items()} for name, host in hosts}]
