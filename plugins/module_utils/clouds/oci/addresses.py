"""The addresses of instances. OCI keeps them in three other lists, so a join takes a few requests for any number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from ...base.errors import RefusedError
from ...base.parallel import call_all, map_or_raise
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
    lists = _Lists(client, region)
    # The instances tell which lists the join will need.
    ahead = lists.reads_for(instances) if len(instances) > FEW else []
    for row in call_all(partial(client.ours, region, "VNIC attachments", "/vnicAttachments"), *ahead)[0]:
        if row.get("instanceId") in by_id and row.get("lifecycleState") == "ATTACHED" and row.get("vnicId"):
            attachments[row["instanceId"]].append(row)
    # Only a VNIC itself tells whether it is the primary one.
    single = [rows[0] for rows in attachments.values() if len(rows) == 1]
    found = _join(lists, single, by_id) if len(instances) > FEW else {}
    rest = [row for instance_id, rows in attachments.items() if instance_id not in found for row in rows]
    vnics = map_or_raise(lambda row: client.find(region, "a VNIC", at("vnics", row["vnicId"])), rest)
    for row, vnic in zip(rest, vnics, strict=True):
        if vnic and vnic.get("isPrimary") is not False:
            found[row["instanceId"]] = Addresses(vnic.get("privateIp"), vnic.get("publicIp"))
    return found


class _Lists:
    """Each is read once. One that the user may not read is empty."""

    def __init__(self, client: Client, region: str) -> None:
        self._client, self._region = client, region
        self.private_ips, self.public_ips = cache(self._private_ips), cache(self._public_ips)

    def reads_for(self, instances: Sequence[Row]) -> list[Callable[[], object]]:
        subnets = {notes_of(one).subnet for one in instances} - {None}
        places = {self.place_of(one) for one in instances if notes_of(one).is_public}
        return [
            *(partial(self.private_ips, one) for one in subnets),
            *(partial(self.public_ips, *one) for one in places),
        ]

    def place_of(self, instance: Row) -> tuple[str, str | None]:
        """Of its ephemeral public address."""
        return notes_of(instance).subnet_compartment or self._client.compartment(), instance.get("availabilityDomain")

    def _private_ips(self, subnet: str) -> list[Row]:
        return self._rows("private addresses", "/privateIps", {"subnetId": subnet})

    def _public_ips(self, compartment: str, domain: str | None) -> dict[object, str]:
        scope = {"scope": "AVAILABILITY_DOMAIN", "availabilityDomain": domain, "lifetime": "EPHEMERAL"}
        query = {"compartmentId": compartment, **(scope if domain else {"scope": "REGION", "lifetime": "RESERVED"})}
        rows = self._rows("public addresses", "/publicIps", query)
        return {row.get("assignedEntityId"): row["ipAddress"] for row in rows if row.get("ipAddress")}

    def _rows(self, what: str, path: str, query: Row) -> list[Row]:
        try:
            return self._client.rows(self._region, what, path, query)
        except RefusedError as error:
            if is_hidden(error):
                return []
            raise


def _join(lists: _Lists, attachments: list[Row], instances: Mapping[str, Row]) -> dict[str, Addresses]:
    """Leaves out what it cannot settle."""
    pages = map_or_raise(lists.private_ips, sorted({str(row.get("subnetId")) for row in attachments}))
    private = {row.get("vnicId"): row for rows in pages for row in rows if row.get("isPrimary")}
    own = {row["instanceId"]: private[row["vnicId"]] for row in attachments if row["vnicId"] in private}

    wanted = {
        own[one]["id"]: lists.place_of(instances[one]) for one in own if notes_of(instances[one]).is_public is not False
    }
    public: dict[object, str] = {}
    for addresses in map_or_raise(lambda where: lists.public_ips(*where), set(wanted.values())):
        public |= addresses
    for compartment in {where[0] for private_id, where in wanted.items() if private_id not in public}:
        public |= lists.public_ips(compartment, None)
    return {
        instance_id: Addresses(row.get("ipAddress"), public.get(row["id"]))
        for instance_id, row in own.items()
        if row["id"] in public or row["id"] not in wanted
    }
