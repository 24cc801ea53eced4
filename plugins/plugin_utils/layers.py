"""What `up` puts on the nodes, from the user's settings and from what the node role found there. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..module_utils.base.values import Json

ENGINES = ("ray", "slurm")


def choose(spec: Json, members: Sequence[Json]) -> dict[str, Any]:
    """A setting that is left out keeps what the cluster has, so that replacing a node takes no other variable."""
    found = [engine for engine in ENGINES if any(engine in member["engines"] for member in members)]
    named = [spec["engine"]] if spec["engine"] else found or [spec["default_engine"]]
    engines = [engine for engine in named if engine in ENGINES]

    states = {member["mesh_state"] for member in members}
    would_be_exposed = len(members) > 1 and any(map(_lacks_private_network, members))
    if spec["mesh"] is not None:
        is_meshed = spec["mesh"]
    else:
        is_meshed = "present" in states or (would_be_exposed and "absent" not in states)
    # A refusal is recorded on the nodes wherever a later run would otherwise start a mesh.
    may_get_one = any(map(_lacks_private_network, members)) and (spec["mesh"] is False or "absent" in states)
    runs_mesh_role = is_meshed or "present" in states or (may_get_one and states != {"absent"})

    notes = ["Mesh:       the nodes talk through WireGuard"] if is_meshed else []
    if "slurm" in engines:
        notes.append("Slurm:      run sinfo, srun and sbatch on the head")
    earlier = next(filter(None, (member.get("shared_folder") for member in members)), None)
    folder = earlier if spec.get("shared_folder") is None else spec["shared_folder"]
    if folder:
        notes.append(f"Shared:     {folder} is the same on every node, and lies on the head")
    return {
        "engines": engines,
        "is_meshed": is_meshed,
        "shared_folder": folder,
        "roles": [*["mesh"] * runs_mesh_role, *["shared_folder"] * bool(folder or earlier), *engines],
        "notes": notes,
    }


def _lacks_private_network(member: Json) -> bool:
    """A private address counts if the cloud or the user vouches for it. Any other may be a NAT of the node's own."""
    return bool(member["is_public"] or (member["network"] == "auto" and not member["private_ip"]))
