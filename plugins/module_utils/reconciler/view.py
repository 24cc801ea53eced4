"""The public shape of clusters, nodes and offers. Users' playbooks depend on every key here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..base import awx_job
from ..base.clock import iso_time
from ..base.errors import FleetError, printable
from ..base.values import Json
from ..driver import Driver
from ..model import marks
from ..model.cluster import Hardware, Image, Offer, Resource, State, Unit, cluster_expiry, cluster_size, hourly_cost
from ..model.volumes import Mount


def cluster(
    name: str, units: list[Unit], driver: Driver | None, account: str | None, ssh_user: str | None = None
) -> Json:
    units = sorted(units, key=lambda unit: (unit.mark.rank, unit.seniority))
    place = next((unit.place for unit in units if unit.place.region), None)
    expires_at = cluster_expiry(units)
    enforcer = "cloud" if all(unit.self_destructs for unit in units) else "reaper"
    launched_at = min((marks.launched_at(unit.mark.launch_id) for unit in units), default=marks.EPOCH)
    has_stopped_nodes = any(unit.state is State.STOPPED for unit in units)
    return {
        "name": name,
        "cloud": driver.name if driver else None,
        "account": account,
        "region": place and place.region,
        "zone": place and place.zone,
        "state": _cluster_state(units),
        "count": cluster_size(units),
        "hourly_cost": hourly_cost(units),
        "expires_at": iso_time(expires_at) if expires_at else None,
        "expiry_enforced_by": enforcer if expires_at else None,
        "owner": next((unit.owner for unit in units if unit.owner), None),
        "stores_owner": driver.capabilities.labels if driver else None,
        "labels": {key: one for unit in reversed(units) for key, one in unit.labels.items()},
        "launched_at": iso_time(launched_at) if launched_at > marks.EPOCH else None,
        "stopped_billing": driver.capabilities.stopped_billing.value if driver and has_stopped_nodes else None,
        "managed_by": "gpufleet",
        "mark_format": max((unit.mark.format for unit in units), default=None),
        "nodes": [node for unit in units for node in nodes(unit, ssh_user)],
    }


def _cluster_state(units: list[Unit]) -> str:
    if not units:
        return "absent"
    states, ranks = {unit.state for unit in units}, sorted(rank for unit in units for rank in unit.ranks)
    if states <= {State.STOPPED, State.STOPPING}:
        return "stopped"
    if ranks != list(range(cluster_size(units))) or not states <= {State.RUNNING, State.PENDING}:
        return "degraded"
    return "up" if all(unit.is_ready for unit in units) else "starting"


def nodes(unit: Unit, ssh_user: str | None = None) -> list[Json]:
    """A node that is only planned, or whose create got no answer, has no ids."""
    return [
        {
            "name": name,
            "id": node_id if unit.cloud_id else None,
            "cloud_id": unit.cloud_id or None,
            "launch_id": unit.mark.launch_id,
            "rank": rank,
            "role": "worker" if rank else "head",
            "state": unit.state.value,
            "cloud_state": unit.cloud_state,
            "reason": unit.reason
            or (
                "the cloud gives no usable SSH address"
                if unit.state is State.RUNNING and not host.is_addressable
                else None
            ),
            "ssh_host": host.ssh_host,
            "ssh_port": host.ssh_port,
            "ssh_user": ssh_user or host.ssh_user,
            "public_ip": host.public_ip,
            "private_ip": host.private_ip,
            "private_ssh_port": (host.private_ssh_port or host.ssh_port) if host.private_ip else None,
            **_hardware(unit.hardware),
            "network_tier": unit.network_tier,
            "volumes": [_volume(mount) for mount in unit.mounts],
        }
        for rank, name, node_id, host in zip(unit.ranks, unit.node_names, unit.node_ids, unit.hosts, strict=True)
    ]


def _volume(mount: Mount) -> Json:
    return {
        **{field: getattr(mount.volume, field) for field in ("name", "path", "size", "type", "mode")},
        "devices": list(mount.devices),
        "filesystem": mount.filesystem and {"type": mount.filesystem[0], "source": mount.filesystem[1]},
    }


def _hardware(hardware: Hardware | None) -> Json:
    return {
        "instance_type": hardware and hardware.instance_type,
        "accelerator": hardware and hardware.gpu and hardware.gpu.model,
        "accelerator_count": hardware and _number(hardware.gpu_count),
        "spot": bool(hardware and hardware.spot),
    }


def _number(value: float | None) -> float | None:
    return int(value) if value is not None and value == int(value) else value


def offer(one: Offer) -> Json:
    return {
        "cloud": one.place.cloud,
        "region": one.place.region,
        "zone": one.place.zone,
        **_hardware(one.hardware),
        "cpus": _number(one.hardware.cpus),
        "memory": _number(one.hardware.memory),
        "hourly_cost": None if one.hourly_cost is None else round(one.hourly_cost, 4),
        "fixed_count": one.unit_size,
        "accelerator_variant": str(gpu) if (gpu := one.hardware.gpu) else None,
        "available": one.available,
        "reserved": one.reserved,
    }


def ruled_out(errors: Sequence[FleetError]) -> list[Json]:
    return [{"cloud": error.cloud, "reason": error.problem} for error in errors]


def image(one: Image) -> Json:
    return {
        "name": one.name,
        "cloud": one.place.cloud,
        "region": one.place.region,
        "cloud_id": one.cloud_id,
        "reference": one.reference,
        "cluster": one.mark and one.mark.cluster,
        "size": _number(one.size),
    }


def attempt(tried: Offer, outcome: str, reason: str | None) -> Json:
    where = {key: value for key, value in offer(tried).items() if key in ("cloud", "region", "zone", "instance_type")}
    return {**where, "outcome": outcome, "reason": reason}


def leftover(resource: Resource) -> Json:
    place = resource.place
    return {
        "cloud": place.cloud,
        "region": place.region,
        "zone": place.zone,
        "cluster": resource.mark.cluster,
        "kind": resource.kind,
        "cloud_id": resource.cloud_id,
        "holds_data": resource.outlives_cluster,
        "is_volume": resource.is_volume,
        "is_queued": resource.is_waiting,
    }


def down_command(name: str, launch_id: str | None = None) -> str:
    if awx_job.is_running() and not launch_id:
        return f"launch the template {awx_job.template('down')} for {name}"
    return _shell_command(name, launch_id)


def _shell_command(name: str, launch_id: str | None = None) -> str:
    only = f" -e cluster_only_launch={launch_id}" if launch_id else ""
    return f"ansible-playbook gpufleet.cloud.down -e cluster_name={name}{only}"


def still_rented(name: str, cost: float | None, reason: str | None, launch_id: str | None = None) -> str:
    price, because = "price unknown" if cost is None else f"${cost:.2f}/h", f", because {reason}" if reason else ""
    return f"{name} is still rented and billing ({price}){because}. To delete it: {down_command(name, launch_id)}"


def volumes_left(name: str, volumes: Sequence[Mapping[str, Any]]) -> str:
    listed = ", ".join(f"{printable(one['cloud_id'].rpartition('/')[2])} on {one['cloud']}" for one in volumes)
    command = f"{_shell_command(name)} -e cluster_delete_volumes=true"
    return f"The data disks of {name} stay, and still bill: {listed}. To delete them with their data: {command}"


def billing(units: Sequence[Unit]) -> list[Json]:
    shown = ("name", "id", "cloud_id", "launch_id", "state")
    return [{"cloud": unit.place.cloud} | {key: node[key] for key in shown} for unit in units for node in nodes(unit)]


def diff_text(units: Sequence[Unit]) -> str:
    lines = []
    for unit in sorted(units, key=lambda unit: unit.mark.rank):
        expiry = f", expires {iso_time(unit.mark.expires_at)}" if unit.mark.expires_at else ""
        for node in nodes(unit):
            what = f"{node['instance_type']} in {unit.place}{expiry}"
            lines.append(f"{node['name']}: {node['state']}, {what}, {node['id'] or 'new'}\n")
    return "".join(lines)
