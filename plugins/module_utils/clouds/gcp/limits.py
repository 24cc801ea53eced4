"""Why an offer cannot honour a request. Pure."""

from __future__ import annotations

from collections.abc import Mapping

from ...http import replies
from ...model.cluster import Offer
from ...model.gpu_names import NEED_PROPRIETARY_DRIVER
from ...spec.request import Request
from . import disk_types, disks, fabric, names
from .basis import Basis
from .machines import GPU_SHARES, gpu_of

LONGEST_RUN_SECONDS = 120 * 86400
FLEX_START_SECONDS = (600, 7 * 86400)


def unsupported_reason(request: Request, offer: Offer, now: float) -> str | None:
    basis = Basis.of(offer)
    lifetime = request.expires_at - now if request.expires_at else request.ttl
    return (
        _first(_tpu_faults(request, basis) if basis.shape.tpu_type else _vm_faults(request, basis, lifetime))
        or (_first(_flex_start_faults(request, basis, lifetime)) if basis.choices.flex_start else None)
        or _first(_network_faults(request, basis))
        or names.label_problem(request.labels)
        or disks.unsupported_reason(request, basis, request.node_count(offer))
    )


def _first(faults: Mapping[str, object]) -> str | None:
    return next((reason for reason, applies in faults.items() if applies), None)


def _network_faults(request: Request, basis: Basis) -> dict[str, object]:
    shape, has_rules = basis.shape, request.ports or request.allowed_cidrs is not None or request.ssh_cidrs is not None
    return {
        f"network_tier best needs one of {', '.join(fabric.LAYOUTS)}": request.network_tier == "best"
        and shape.name not in fabric.LAYOUTS,
        f"gcp_network and gcp_subnet leave no subnet in {shape.region}": request.name and not basis.subnets,
        f"gcp_subnet must say which of the subnets in {shape.region}": len(basis.subnets) > 1,
        "ports, allowed_cidrs and ssh_cidrs need gcp_manage_firewall": has_rules and not basis.choices.manage_firewall,
    }


def _vm_faults(request: Request, basis: Basis, lifetime: float | None) -> dict[str, object]:
    shape, choices, image = basis.shape, basis.choices, basis.image(request)
    gib, kind = basis.boot_disk_gib(request), disk_types.disk_type(shape, request.disk_tier, is_boot=True)
    # A listing shows what could be had, and more nodes are like those that the cluster has.
    is_launch, gpu = request.name and not request.inherited, gpu_of(shape.gpu_type)
    has_a_way = shape.is_on_demand or request.spot or choices.flex_start or basis.reservations
    smallest, saved = disk_types.SMALLEST_GIB.get(kind or "", 10), image.saved_vm or {}
    return {
        "gcp_queued_resource is for TPUs; VMs queue with gcp_flex_start": choices.queued_resource,
        "spot cannot go with gcp_reservations": request.spot and choices.reservations,
        f"{shape.name} needs a reservation": shape.needs_reservation and not basis.reservations,
        f"{shape.name} has a share of a GPU, which needs an image with the vGPU driver and gcp_node_service_account": (
            is_launch and shape.name in GPU_SHARES and not (request.image and choices.node_service_account)
        ),
        f"the default image's driver needs a Turing GPU or newer, so {gpu and gpu.model} needs the option image": (
            is_launch and gpu and gpu.model in NEED_PROPRIETARY_DRIVER and not request.image
        ),
        f"{shape.name} is not sold on demand: it needs spot, gcp_flex_start or a reservation": not has_a_way,
        f"disk_size {gib} is below the {image.size:g} GiB of the image": gib and gib < image.size,
        f"disk_size {gib} is below the {smallest} GiB that a {kind} disk has at least": gib and gib < smallest,
        f"disk_tier: the tiers of {shape.series} machines are not known": request.exact_disk_tier and not kind,
        f"the image is for another processor than that of {shape.name}": image.is_arm not in (None, shape.is_arm),
        "a machine image brings its own disks, so disk_size, disk_tier and volumes cannot go with it": (
            image.saved_vm is not None and (request.disk_size or request.exact_disk_tier or request.volumes)
        ),
        "the machine image has disks that would outlive their nodes": any(
            not disk.get("autoDelete") for disk in replies.as_dicts(saved.get("disks"))
        ),
        "the machine image brings a service account; name it in gcp_node_service_account": (
            saved.get("serviceAccounts") and not choices.node_service_account
        ),
        "GCP enforces a ttl of up to 120d; a longer one needs gcp_enforce_ttl false": (
            basis.self_destructs and (lifetime or 0) > LONGEST_RUN_SECONDS
        ),
    }


def _flex_start_faults(request: Request, basis: Basis, lifetime: float | None) -> dict[str, object]:
    shortest, longest = FLEX_START_SECONDS
    return {
        "spot cannot go with gcp_flex_start": request.spot,
        "gcp_reservations cannot go with gcp_flex_start": basis.choices.reservations,
        "gcp_flex_start needs GPUs": not basis.shape.gpu_type,
        "gcp_flex_start needs a ttl of 10m to 7d": lifetime and not shortest <= lifetime <= longest,
        "gcp_flex_start cannot boot a machine image": basis.image(request).saved_vm is not None,
        "the VMs of gcp_flex_start share a template, so their network volumes must be read_only": any(
            not volume.is_read_only for volume in disks.network_volumes(request)
        ),
    }


def _tpu_faults(request: Request, basis: Basis) -> dict[str, object]:
    return {
        "gcp_flex_start is for GPUs; TPUs queue with gcp_queued_resource": basis.choices.flex_start,
        "gcp_reservations does not cover TPUs": basis.choices.reservations,
        "a TPU's boot disk is fixed, so it cannot honour disk_size or disk_tier": request.disk_size
        or request.exact_disk_tier,
        "a TPU's volumes must be disks that exist": any(
            volume.type == "instance" or disks.is_per_node(basis, volume) for volume in request.volumes
        ),
        "a TPU's image is a runtime version, such as tpu-ubuntu2204-base": "/" in (request.image or ""),
    }
