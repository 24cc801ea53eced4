# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: The nodes of rented GPU clusters
description:
  - Lists every cluster on every cloud that has credentials, each node with its own SSH host, port and user.
  - The file's name must end in C(gpufleet.yml) or C(gpufleet.yaml).
  - If one cloud cannot be read, the source fails and adds no host.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  plugin:
    description: Marks the file as this plugin's.
    required: true
    choices: [gpufleet.cloud.nodes]
  clusters:
    description: Names of the clusters to list. By default, all.
    type: list
    elements: str
  owner:
    description: List this owner's clusters alone. Letter case does not matter.
    type: str
  labels:
    description: List only the clusters that have all these labels.
    type: dict
  empty_gpu_groups:
    description: Add the group of every known GPU model, even without a host. For sources that share an AWX inventory.
    type: bool
    default: false
  address:
    description:
      - The address to connect to, V(auto), V(public) or V(private).
      - V(auto) takes the public one, unless there is none or O(ssh_jump_host) is set and a private one exists.
    type: str
    default: auto
  ssh_jump_host:
    description: A host to connect through, as C([user@]host[:port]).
    type: str
  ssh_user:
    description: The login user, in place of the one that the cloud reports.
    type: str
  ssh_private_key_file:
    description: The private key to log in with.
    type: str
  hostname_suffix:
    description: V(cloud) appends a dot and the cloud to each host's name. V(none) does not.
    type: str
    default: none
  include_not_ready:
    description: Also list nodes that do not run or have no address, in C(not_ready) and not in C(head) or C(worker).
    type: bool
    default: false
  include_skypilot:
    description: Also list the clusters that SkyPilot made, with C(gpufleet_managed_by) set to V(skypilot).
    type: bool
    default: false
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.connection
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
"""

EXAMPLES = r"""
plugin: gpufleet.cloud.nodes
clusters: [train]
keyed_groups:
  - key: gpufleet_region
    prefix: region
"""

import hashlib
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..plugin_utils import bytecode

with bytecode.kept():
    from ..module_utils.base import values
    from ..module_utils.base.clock import Clock
    from ..module_utils.base.errors import FleetError
    from ..module_utils.entry import registry
    from ..module_utils.model import gpu_names
    from ..module_utils.reconciler.listing import list_clusters
    from ..module_utils.spec.selection import Selection
    from ..plugin_utils import compat
    from ..plugin_utils.inventory import hosts
    from ..plugin_utils.inventory.text import as_data
    from ..plugin_utils.inventory.user_settings import UserSettings

ALWAYS_PRESENT_GROUPS = ("gpufleet", "head", "worker")
MAX_HOSTS_IN_WARNING = 10
CACHE_FORMAT = 2  # An older entry lacks the labels.


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "gpufleet.cloud.nodes"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith(("gpufleet.yml", "gpufleet.yaml"))

    @bytecode.kept()
    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._refuse_unknown_options(self._read_config_data(path))
        # Everything is fetched before the first host is added: hosts outlive a source that fails.
        try:
            access = hosts.Access.parse({name: self._templated(name) for name in hosts.OPTIONS})
            names = set(map(values.cluster_name, values.items(self._templated("clusters"))))
            selection = Selection.parse(self._templated("owner"), self._templated("labels"))
            clusters = [one for one in self._clusters(path, may_read_cache=cache) if not names or one["name"] in names]
            found = hosts.inventory_hosts(list(filter(selection.includes, clusters)), access)
        except FleetError as error:
            raise AnsibleParserError(str(error)) from None

        if not self.get_option("include_not_ready"):
            if left_out := [f"{host.name} ({host.not_ready})" for host in found if host.not_ready]:
                shown = ", ".join(left_out[:MAX_HOSTS_IN_WARNING])
                self.display.warning(f"Left out {len(left_out)} node(s) that include_not_ready would list: {shown}")
            found = [host for host in found if not host.not_ready]
        folders = [Path(path).absolute().parent, *compat.playbook_folders(loader)]
        settings = UserSettings(loader, self.templar, folders, inventory.groups["all"].get_vars())
        found = settings.apply(found)
        for warning in settings.warnings:
            self.display.warning(warning)
        models = gpu_names.MODELS if self.get_option("empty_gpu_groups") else ()
        for group in (*ALWAYS_PRESENT_GROUPS, *(hosts.group_name("gpu", model) for model in models)):
            inventory.add_group(group)
        for host in found:
            self._add(host)
        self._construct(found)

    def _refuse_unknown_options(self, config: dict[str, Any]) -> None:
        """Ansible ignores them, and a mistyped `clusters` would put every cluster in the play."""
        if unknown := sorted(map(str, config.keys() - self.get_options().keys())):
            raise AnsibleParserError(f"{self.NAME} has no option {', '.join(unknown)}.")

    def _templated(self, option: str) -> Any:
        """Lets the file say `{{ lookup('env', 'MY_KEY') }}`."""
        return self.templar.template(self.get_option(option))

    def _clusters(self, path: str, *, may_read_cache: bool) -> list[dict[str, Any]]:
        options = {name: self._templated(name) for name in ("clouds", *registry.connection_options())}
        drivers = registry.connect(options, Clock())
        include_skypilot = self.get_option("include_skypilot")

        def read() -> list[dict[str, Any]]:
            found = list_clusters(drivers, None, with_accounts=False, include_skypilot=include_skypilot)
            for warning in dict.fromkeys(warning for driver in drivers for warning in driver.warnings):
                self.display.warning(warning)
            return found

        if not self.get_option("cache"):
            return read()
        # Ansible's own key ignores the options and the account. The rest of the options apply after the cache.
        accounts = repr([CACHE_FORMAT, include_skypilot, *((driver.name, driver.fingerprint) for driver in drivers)])
        key = f"{self.get_cache_key(path)}_{hashlib.sha256(accounts.encode()).hexdigest()[:16]}"
        clusters: list[dict[str, Any]] | None = self.cache.get(key) if may_read_cache else None
        if clusters is None:
            clusters = self.cache[key] = read()
        return clusters

    def _add(self, host: hosts.InventoryHost) -> None:
        self.inventory.add_host(host.name)
        for group in host.groups:
            self.inventory.add_child(self.inventory.add_group(group), host.name)
        added = self.inventory.get_host(host.name)
        for name, value in host.variables.items():
            added.set_variable(name, as_data(value))

    def _construct(self, found: list[hosts.InventoryHost]) -> None:
        compose, groups, keyed_groups, strict = map(self.get_option, ("compose", "groups", "keyed_groups", "strict"))
        for host in found:
            if compose:
                self._set_composite_vars(compose, as_data(host.variables), host.name, strict=strict)
            self._add_host_to_composed_groups(groups, {}, host.name, strict=strict)
            self._add_host_to_keyed_groups(keyed_groups, {}, host.name, strict=strict)
