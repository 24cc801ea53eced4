"""The hosts of one cluster, among all that a play has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleLookupError

from .hosts import group_name


def cluster_members(groups: Sequence[str], variables: Mapping[str, Any], results: str = "") -> list[dict[str, Any]]:
    """In rank order. `groups` are the heads' and the workers'; `results` names a registered result to merge in."""
    hostvars, me = variables["hostvars"], variables["inventory_hostname"]
    heads, workers = (variables["groups"].get(group, []) for group in groups)
    cluster = hostvars[me].get("gpufleet_cluster")
    strangers = _in_other_clusters(variables["groups"], cluster, me)
    candidates = {name: hostvars[name] for name in (*heads, *workers) if name not in strangers}
    hosts = {name: host for name, host in candidates.items() if host.get("gpufleet_cluster") == cluster}
    own_heads = [name for name in heads if name in hosts]
    if me not in hosts:
        raise AnsibleLookupError(f"{me} is in neither the group {groups[0]} nor the group {groups[1]}.")
    if len(own_heads) != 1:
        raise AnsibleLookupError(
            f"The cluster of {me} needs exactly one host in the group {groups[0]}, and has {len(own_heads)}. "
            "Clusters are told apart by the variable gpufleet_cluster."
        )

    names = sorted(hosts, key=lambda name: (name not in own_heads, int(hosts[name].get("gpufleet_rank", 0))))
    # Going on without a member would shut it out of its peers' firewalls, or leave a gang waiting for it.
    in_step = set(variables["ansible_play_batch"])
    if absent := [name for name in names if name not in in_step or (results and results not in hosts[name])]:
        raise AnsibleLookupError(
            f"{me} cannot go on without {', '.join(absent)}, which failed or is not in this play. "
            "The role needs the whole cluster at once: no --limit, serial or free strategy."
        )
    return [
        {
            "address": hosts[name].get("gpufleet_private_ip") or hosts[name].get("ansible_host", name),
            **_findings(hosts[name].get(results, {})),
            "name": name,
        }
        for name in names
    ]


def _in_other_clusters(groups: Mapping[str, Sequence[str]], cluster: object, me: str) -> set[str]:
    """As far as our own groups tell. Reading a host's variables is slow, and an inventory may hold thousands."""
    own = set(groups.get(group_name("cluster", str(cluster)), ()))
    return set(groups.get("gpufleet", ())) - own if me in own else set()


def _findings(result: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in result.items() if key not in ("invocation", "ansible_facts", "warnings")}
