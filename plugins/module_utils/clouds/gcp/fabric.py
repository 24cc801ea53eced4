"""The extra networks over which the GPUs of A3 and A4 machines talk: GPUDirect-TCPX, -TCPXO and RDMA."""

from __future__ import annotations

import ipaddress
import itertools
from dataclasses import dataclass, replace
from functools import partial

from ...driver import Order, Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place, Resource
from . import names
from .basis import Basis
from .client import Compute
from .names import CLOUD, path_of
from .operations import all_at_once

# Docker's bridge takes 172.17.0.0/16.
ADDRESS_BLOCKS = ("192.168.0.0/16", "172.20.0.0/14", "10.252.0.0/14")
_SUBNET_BITS = 20


@dataclass(frozen=True)
class Layout:
    protocol: str
    plain_nics: int  # Each in a VPC of its own.
    rdma_nics: int  # In as many subnets of one VPC.
    mtu: int


LAYOUTS = {
    "a3-highgpu-8g": Layout("GPUDirect-TCPX", 4, 0, 8244),
    "a3-edgegpu-8g": Layout("GPUDirect-TCPX", 4, 0, 8244),
    "a3-megagpu-8g": Layout("GPUDirect-TCPXO", 8, 0, 8244),
    "a3-ultragpu-8g": Layout("GPUDirect RDMA", 1, 8, 8896),
    "a4-highgpu-8g": Layout("GPUDirect RDMA", 1, 8, 8896),
    "a4x-highgpu-4g": Layout("GPUDirect RDMA", 1, 4, 8896),
}


@dataclass(frozen=True)
class Nic:
    network: str
    subnet: str
    rule: str | None  # An RDMA network takes none.

    @property
    def type(self) -> str:
        return "GVNIC" if self.rule else "MRDMA"


def nics(project: str, cluster: str, machine_type: str, zone: str) -> list[Nic]:
    """Those beyond the first. The names follow from the place, so that later launches find them."""
    layout, stem = LAYOUTS[machine_type], f"{cluster}-{names.digest(zone, machine_type)}"
    return [
        Nic(
            f"projects/{project}/global/networks/{stem}-net{min(number, layout.plain_nics + 1)}",
            f"projects/{project}/regions/{names.place_of(zone).region}/subnetworks/{stem}-sub{number}",
            f"{stem}-data{number}" if number <= layout.plain_nics else None,
        )
        for number in range(1, layout.plain_nics + layout.rdma_nics + 1)
    ]


def _networks(compute: Compute) -> list[Row]:
    fields = "description,subnetworks,creationTimestamp"
    return compute.rows("list networks", f"{compute.root}/global/networks", fields, 'name eq ".*-net[0-9]"')


def steps(compute: Compute, order: Order) -> list[Step]:
    basis = Basis.of(order.offer)
    shape, layout = basis.shape, LAYOUTS[basis.shape.name]
    wanted, present = nics(compute.project, order.request.name, shape.name, shape.zone), _networks(compute)
    existing = {path_of(one) for row in present for one in (row["path"], *row.get("subnetworks", []))}
    description = names.description(order.mark(0), compute.project)
    profile = {"networkProfile": f"{compute.root}/global/networkProfiles/{shape.zone}-vpc-roce"}
    networks = {
        nic.network: {"autoCreateSubnetworks": False, "mtu": layout.mtu, **({} if nic.rule else profile)}
        for nic in wanted
    }
    subnets = {
        nic.subnet: {"network": nic.network, "ipCidrRange": cidr}
        for nic, cidr in zip(wanted, _free_ranges(basis.subnet.cidr, len(wanted)), strict=True)
    }
    warning = (
        f"{layout.protocol} works only if the image brings its drivers and NCCL plugin; see docs/clouds/gcp.md. "
        "Without them NCCL falls back to TCP."
    )
    found = []
    for kind, bodies in (("networks", networks), ("subnets", subnets)):
        writes = [
            partial(compute.ensure, f"make {path}", collection, {"name": name, "description": description, **body})
            for path, body in bodies.items()
            if path not in existing
            for collection, name in [path.rsplit("/", 1)]
        ]
        if writes:
            found.append(
                Step(f"make {len(writes)} {kind} for {layout.protocol}", partial(all_at_once, writes), warning)
            )
    return found


def _free_ranges(taken: str, count: int) -> list[str]:
    own = ipaddress.ip_network(taken, strict=False)
    ranges = (one for block in ADDRESS_BLOCKS for one in ipaddress.ip_network(block).subnets(new_prefix=_SUBNET_BITS))
    return [str(one) for one in itertools.islice((one for one in ranges if not one.overlaps(own)), count)]


def resources(compute: Compute) -> list[Resource]:
    """Subnets, then networks. Whatever is on one of our networks goes with it."""
    subnets, networks = [], []
    for row in _networks(compute):
        if mark := names.described_mark(row, compute.project):
            made_at = replies.as_timestamp(row.get("creationTimestamp"))
            networks.append(Resource("network", row["path"], mark, Place(CLOUD), created_at=made_at))
            subnets += [
                replace(networks[-1], kind="subnet", cloud_id=path_of(one)) for one in row.get("subnetworks", [])
            ]
    return subnets + networks
