"""Who keeps what when two runs launch one cluster. Pure, so both runs reach the same verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass

from ...model.cluster import Unit

# How long a later launch gets to withdraw: a few of its slowest polls.
WITHDRAWAL_GRACE_SECONDS = 45


@dataclass(frozen=True)
class Standing:
    must_leave: bool  # An earlier launch stands elsewhere, or on other hardware: all our nodes go.
    lost: list[Unit]  # Ours, in a rank that an earlier unit holds.
    challenged: list[Unit]  # Ours, in a rank that a later unit has yet to give up.
    has_other_rivals: bool  # Later launches elsewhere, or duplicates that are not ours.


def standing(units: Sequence[Unit], own_ids: Set[str], cloud: str) -> Standing:
    """`units` are the live ones on every cloud; ours are on `cloud`."""
    own = [unit for unit in units if unit.place.cloud == cloud and unit.cloud_id in own_ids]
    strangers = [unit for unit in units if own and not _fit_together(unit, own[0])]
    stranger_ids = set(map(id, strangers))
    claims: dict[int, list[Unit]] = defaultdict(list)
    for unit in units:
        if id(unit) not in stranger_ids:
            for rank in unit.ranks:
                claims[rank].append(unit)

    lost, challenged = [], []
    for unit in own:
        rivals = [rival for rank in unit.ranks for rival in claims[rank] if rival is not unit]
        if any(rival.seniority < unit.seniority for rival in rivals):
            lost.append(unit)
        elif rivals:
            challenged.append(unit)
    foreign_duplicates = any(sum(unit.cloud_id not in own_ids for unit in rivals) > 1 for rivals in claims.values())
    must_leave = any(stranger.seniority < own[0].seniority for stranger in strangers)
    return Standing(must_leave, lost, challenged, bool(strangers) or foreign_duplicates)


def _fit_together(one: Unit, other: Unit) -> bool:
    """What a cloud has not reported yet is taken to agree."""
    if one.place.cloud != other.place.cloud or (one.place.region and other.place.region and one.place != other.place):
        return False
    return not (one.hardware and other.hardware) or one.hardware.instance_type == other.hardware.instance_type
