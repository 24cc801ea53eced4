"""Which machine types exist in which zones. The whole list is huge, so the request narrows it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ...base.cache import Cached
from ...base.errors import FleetError, Kind, printable
from ...base.parallel import map_or_raise
from ...http import replies
from ...http.replies import Row
from ...spec.request import Request
from .client import Compute
from .machines import ATTACHABLE, GPU_SHARES, TPU_PREFIX, Shape, series_of
from .names import CLOUD

_FIELDS = "guestCpus,memoryMb,accelerators,architecture,isSharedCpu,bundledLocalSsds/partitionCount,deprecated/state"
_WITH_GPUS = r"(a[2-9]x?|g[2-9])-.*|n1-(standard|highmem)-[0-9]+"
_WITHOUT_GPUS = r"(e2|n2|t2a)-(standard|highmem|highcpu)-[0-9]+"
_CUSTOM = re.compile(r"(?:[a-z][0-9][a-z]?-)?custom-([0-9]{1,3})-([0-9]{3,7})(?:-ext)?")
_FEWEST_CPUS_A_GPU = 4
_RETIRED = ("OBSOLETE", "DELETED")


def asks_for_tpus(request: Request) -> list[bool]:
    """For each kind of hardware that the request names, whether it is a TPU."""
    named = [request.instance_type] if request.instance_type else [one.gpu.model for one in request.accelerators]
    return [name.lower().startswith(TPU_PREFIX) for name in named]


def machine_shapes(compute: Compute, request: Request) -> list[Shape]:
    kind = (request.instance_type or "").lower()
    wants_gpus = bool(request.accelerators) or not (request.name or kind)
    if kind and not re.fullmatch(r"[a-z][a-z0-9-]{0,62}", kind):
        raise _no_such_type(kind)
    custom = _CUSTOM.fullmatch(kind)
    families = [_WITH_GPUS] * wants_gpus + [_WITHOUT_GPUS] * (not request.accelerators)
    # No list has custom types, but they are wherever their series is.
    pattern = f"{series_of(kind)}-standard-4|{series_of(kind)}-standard-2" if custom else kind or "|".join(families)
    queries = [("machineTypes", _FIELDS, pattern)]
    if wants_gpus and (not kind or series_of(kind) == "n1"):
        queries.append(("acceleratorTypes", "", "|".join(ATTACHABLE)))
    types, *cards = map_or_raise(lambda query: _read(compute, *query), queries)
    shapes = [
        _shape(row, zone)
        for row, zones in types
        if replies.as_dict(row.get("deprecated")).get("state") not in _RETIRED
        for zone in zones
    ]
    if custom:
        shapes = [Shape(kind, zone, int(custom[1]), int(custom[2]) / 1024) for zone in {one.zone for one in shapes}]
    if kind and not shapes:
        raise _no_such_type(kind)
    attachable = [(row["name"], zone) for row, zones in (cards[0] if cards else ()) for zone in zones]
    return [one for one in shapes if kind or one.series != "n1"] + _with_attached_gpus(shapes, attachable, request)


def _read(compute: Compute, collection: str, fields: str, names: str) -> Sequence[tuple[Row, list[str]]]:
    """Each type once, with its zones. Google sends a row for every zone, and counts even those that a filter drops."""
    cached = Cached(compute.session.clock, f"gcp-{collection}", compute.session.endpoint, compute.project, names)
    if saved := cached.load(lambda pairs: [({**row, "name": row["name"]}, list(zones)) for row, zones in pairs]):
        return saved
    gaps: list[str] = []
    rows = compute.everywhere("list machine types", f"{compute.root}/{collection}", fields, f'name eq "{names}"', gaps)
    found: dict[str, tuple[Row, list[str]]] = {}
    for row in rows:
        alike = {name: value for name, value in row.items() if name not in ("scope", "path")}
        found.setdefault(repr(alike), (alike, []))[1].append(row["scope"])
    if not gaps:
        cached.save(list(found.values()))
    return list(found.values())


def _shape(row: Row, zone: str) -> Shape:
    card = next(iter(replies.as_dicts(row.get("accelerators"))), {})
    return Shape(
        row["name"],
        zone,
        replies.number(row.get("guestCpus")),
        round((replies.number(row.get("memoryMb")) or 0) / 1024, 2),
        replies.as_text(card.get("guestAcceleratorType")),
        GPU_SHARES.get(row["name"]) or int(replies.number(card.get("guestAcceleratorCount")) or 0),
        int(replies.number(replies.as_dict(row.get("bundledLocalSsds")).get("partitionCount")) or 0),
        row.get("architecture") == "ARM64",
        bool(row.get("isSharedCpu")),
    )


def _with_attached_gpus(shapes: list[Shape], cards: list[tuple[str, str]], request: Request) -> list[Shape]:
    """For each zone, GPU and count, the smallest N1 machine that suits them and the request."""
    hosts: dict[str, list[Shape]] = {}
    for shape in sorted((one for one in shapes if one.series == "n1"), key=lambda one: (one.cpus, one.memory)):
        spec = ((request.cpus, shape.cpus), (request.memory, shape.memory))
        if all(one is None or one.with_cpus(shape.cpus).matches(actual or 0) for one, actual in spec):
            hosts.setdefault(shape.zone, []).append(shape)
    found = []
    for gpu_type, zone in cards:
        for count, (most_cpus, most_memory) in ATTACHABLE.get(gpu_type, {}).items():
            fewest = 0 if request.cpus or request.instance_type else _FEWEST_CPUS_A_GPU * count
            found += [
                replace(host, gpu_type=gpu_type, gpu_count=count)
                for host in hosts.get(zone, [])
                if fewest <= (host.cpus or 0) <= most_cpus and (host.memory or 0) <= most_memory
            ][:1]
    return found


def _no_such_type(kind: str) -> FleetError:
    problem = f"instance_type {printable(kind)} is not on offer in any zone"
    return FleetError(Kind.CAPACITY, problem, "Check its spelling.", cloud=CLOUD)
