"""The addresses of instances. OCI keeps them in three other lists, so a join takes a few requests for any number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...base.errors import RefusedError
from ...base.parallel import map_or_raise
from ...http.replies import Row
from .api_errors import is_hidden
from .client import Client, at
from .notes import notes_of

# Up to this many VNICs, reading each takes no more requests than the join.
FEW = 2


@dataclass(frozen=True)
class Addresses:
    private: str | None = None
    public: str | None = None


def read_addresses(client: Client, region: str, instances: Sequence[Row]) -> dict[str, Addresses]:
    """By instance, for those whose primary VNIC is attached."""
    if not instances:
        return {}
    by_id = {instance["id"]: instance for instance in instances}
    attachments: dict[str, list[Row]] = defaultdict(list)
    for row in client.ours(region, "VNIC attachments", "/vnicAttachments"):
        if row.get("instanceId") in by_id and row.get("lifecycleState") == "ATTACHED" and row.get("vnicId"):
            attachments[row["instanceId"]].append(row)
    # Only a VNIC itself tells whether it is the primary one.
    single = [rows[0] for rows in attachments.values() if len(rows) == 1]
    found = _join(client, region, single, by_id) if len(single) > FEW else {}
    rest = [row for instance_id, rows in attachments.items() if instance_id not in found for row in rows]
    vnics = map_or_raise(lambda row: client.find(region, "a VNIC", at("vnics", row["vnicId"])), rest)
    for row, vnic in zip(rest, vnics, strict=True):
        if vnic and vnic.get("isPrimary") is not False:
            found[row["instanceId"]] = Addresses(vnic.get("privateIp"), vnic.get("publicIp"))
    return found


def _join(client: Client, region: str, attachments: list[Row], instances: Mapping[str, Row]) -> dict[str, Addresses]:
    """Leaves out what it cannot settle."""

    def listed(what: str, path: str, query: Row) -> list[Row]:
        try:
            return client.rows(region, what, path, query)
        except RefusedError as error:
            if is_hidden(error):
                return []
            raise

    def public_ips(compartment: str, domain: str | None) -> dict[object, str]:
        scope = {"scope": "AVAILABILITY_DOMAIN", "availabilityDomain": domain, "lifetime": "EPHEMERAL"}
        query = {"compartmentId": compartment, **(scope if domain else {"scope": "REGION", "lifetime": "RESERVED"})}
        rows = listed("public addresses", "/publicIps", query)
        return {row.get("assignedEntityId"): row["ipAddress"] for row in rows if row.get("ipAddress")}

    subnets = sorted({str(row.get("subnetId")) for row in attachments})
    pages = map_or_raise(lambda subnet: listed("private addresses", "/privateIps", {"subnetId": subnet}), subnets)
    private = {row.get("vnicId"): row for rows in pages for row in rows if row.get("isPrimary")}
    own = {row["instanceId"]: private[row["vnicId"]] for row in attachments if row["vnicId"] in private}

    notes = {instance_id: notes_of(instances[instance_id]) for instance_id in own}
    wanted = {
        own[one]["id"]: (
            notes[one].subnet_compartment or client.compartment(),
            instances[one].get("availabilityDomain"),
        )
        for one in own
        if notes[one].is_public is not False
    }
    public: dict[object, str] = {}
    for addresses in map_or_raise(lambda where: public_ips(*where), set(wanted.values())):
        public |= addresses
    for compartment in {where[0] for private_id, where in wanted.items() if private_id not in public}:
        public |= public_ips(compartment, None)
    return {
        instance_id: Addresses(row.get("ipAddress"), public.get(row["id"]))
        for instance_id, row in own.items()
        if row["id"] in public or row["id"] not in wanted
    }
