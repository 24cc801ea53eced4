"""Importing a source's listing, with overwrite, and handing an inventory to a job."""

import json


def save(store, source, listing):
    """What the source once supplied and now does not is deleted, whoever else supplies it."""
    groups = {name: members.get("hosts", []) for name, members in listing.items() if name not in ("_meta", "all")}
    groups = dict.fromkeys(set(listing["all"]["children"]) - {"ungrouped"}, ()) | groups
    hosts = {name: {"variables": json.dumps(variables)} for name, variables in listing["_meta"]["hostvars"].items()}
    rows = {}
    for kind, wanted in (("hosts", hosts), ("groups", {name: {} for name in groups})):
        for one in store.linked(source, kind):
            if one["name"] not in wanted:
                store.delete(one["id"])
        present = {one["name"]: one for one in store.all(kind, inventory=source["inventory"])}
        rows[kind] = {
            name: store.put(kind, {**present.get(name, {}), **fields, "name": name, "inventory": source["inventory"]})
            for name, fields in wanted.items()
        }
        store.links[source["id"], kind] = [one["id"] for one in rows[kind].values()]
    for name, members in groups.items():
        group = rows["groups"][name]
        others = [one["id"] for one in store.linked(group, "hosts") if one["name"] not in hosts]
        store.links[group["id"], "hosts"] = others + [rows["hosts"][host]["id"] for host in members]


def as_script(store, inventory):
    hosts = {one["name"]: json.loads(one["variables"]) for one in store.all("hosts", inventory=inventory["id"])}
    groups = {
        group["name"]: {"hosts": [one["name"] for one in store.linked(group, "hosts")]}
        for group in store.all("groups", inventory=inventory["id"])
    }
    own = {"hosts": [], "vars": json.loads(inventory["variables"] or "{}")}
    return {**groups, "all": own, "_meta": {"hostvars": hosts}}
