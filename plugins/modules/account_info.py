#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: account_info
short_description: Check each cloud's credentials
description:
  - Logs in to every cloud in O(clouds), by default all that are in use, and lists its nodes as a test.
    It writes nothing.
  - A cloud that is not ready does not fail the module. Its entry says what is wrong and how to fix it.
  - It warns of credentials that will expire, since a scheduled C(reap) stops working with them.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  expect_account:
    description: Maps a cloud to an account id. Under another account that cloud is not ready.
    type: dict
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Check the credentials
  gpufleet.cloud.account_info:
  register: logins

- name: Insist on Hyperbolic
  ansible.builtin.assert:
    that: "'hyperbolic' in logins.ready"
"""

RETURN = r"""
ready:
  description: The clouds whose credentials work.
  returned: success
  type: list
  elements: str
broken:
  description: The clouds that are not ready, although they have credentials or were named in O(clouds).
  returned: success
  type: list
  elements: str
passed_over:
  description:
    - Those of the broken clouds that runs leave out with a warning, since their credentials were merely found
      and another cloud is ready.
  returned: success
  type: list
  elements: str
unused:
  description: The C(cloud) and C(source) of credentials that were found for an opt-in cloud that is not in use.
  returned: success
  type: list
  elements: dict
accounts:
  description: An entry for each cloud, but for the opt-in ones that are not in use.
  returned: success
  type: list
  elements: dict
  contains:
    cloud: {description: The cloud., type: str}
    ready: {description: Whether the credentials work., type: bool}
    has_credentials: {description: "Whether any were found, even in part.", type: bool}
    is_passed_over: {description: Whether the cloud is in RV(passed_over)., type: bool}
    account: {description: "The strictest identity, where the cloud tells.", type: str}
    identities: {description: "Every id that C(expect_account) accepts, strictest first.", type: list, elements: str}
    source: {description: "The option, variable or file that the credentials came from.", type: str}
    expires: {description: Whether they run out and cannot be renewed without you., type: bool}
    expires_at: {description: "When, if that is known.", type: str}
    capabilities: {description: What the cloud can do., type: dict}
    problem: {description: Why the cloud is not ready., type: str}
    next_step: {description: How to fix that., type: str}
    error_kind: {description: The kind of that problem., type: str}
"""

from typing import Any

from ..module_utils.base import values
from ..module_utils.entry import registry
from ..module_utils.entry.module import Call, run_module
from ..module_utils.reconciler.accounts import describe_accounts, expiry_warnings
from ..module_utils.spec.request import parse_guards


def check_credentials(call: Call) -> dict[str, Any]:
    expected = parse_guards(call.params).expect_account
    for cloud in expected:
        registry.cloud_name("expect_account", cloud)
    accounts = describe_accounts(registry.connect_all(call.params, call.clock), expected)
    call.warn(expiry_warnings(accounts))
    in_use = [one for one in accounts if one["has_credentials"] or values.items(call.params["clouds"])]
    found = {cloud: registry.OPT_IN[cloud].unused_credentials() for cloud in registry.dormant(call.params)}
    return {
        "changed": False,
        "accounts": accounts,
        "unused": [{"cloud": cloud, "source": source} for cloud, source in found.items() if source],
        "ready": [one["cloud"] for one in in_use if one["ready"]],
        "broken": [one["cloud"] for one in in_use if not one["ready"]],
        "passed_over": [one["cloud"] for one in in_use if one["is_passed_over"]],
    }


def main() -> None:
    run_module("account_info", check_credentials)


if __name__ == "__main__":
    main()
