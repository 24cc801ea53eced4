"""From the nodes' answers to problems, each laid at the door of one node only where the evidence allows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .node_reports import NodeReport

MAX_NAMED = 5
# Replacing such a node would throw its disk away for nothing.
CURED_BY_UP = ("missing", "pending", "stopping", "stopped", "terminating")


@dataclass(frozen=True)
class Problem:
    node: str | None  # None for the cluster as a whole.
    check: str
    text: str
    is_cured_by_up: bool = False


def problems(node_reports: Sequence[NodeReport], clock_tolerance: float) -> list[Problem]:
    found = [*_own(node_reports), *_clocks(node_reports, clock_tolerance)]
    found += _network(node_reports, suspects={problem.node for problem in found})
    return [*found, *_engines(node_reports), *_all_reduce(node_reports)]


def gang(node_reports: Sequence[NodeReport]) -> list[NodeReport]:
    """The nodes fit for the all-reduce. One that is cut off, or has a bad GPU, would only make the others wait."""
    unfit = {problem.node for problem in _own(node_reports) if problem.check != "disk"}
    cut_off = _network(node_reports, suspects=unfit)
    if any(problem.node is None for problem in cut_off):
        return []
    unfit |= {problem.node for problem in cut_off}
    return [one for one in node_reports if one.name not in unfit and one.local_checks.get("torch")]


def names(nodes: Sequence[str]) -> str:
    more = f" and {len(nodes) - MAX_NAMED} more" if len(nodes) > MAX_NAMED else ""
    return ", ".join(nodes[:MAX_NAMED]) + more


def _own(node_reports: Sequence[NodeReport]) -> Iterator[Problem]:
    is_anyone_there = any(one.local_checks for one in node_reports)
    for one in node_reports:
        if one.not_ready:
            yield Problem(one.name, "cloud", f"the cloud shows it as {one.not_ready}", one.not_ready in CURED_BY_UP)
        elif one.failure and is_anyone_there:
            yield Problem(one.name, "login", one.failure)
        elif one.failure:
            # When no node answers, the controller's key or network is the likelier cause.
            yield Problem(None, "login", f"{one.name}: {one.failure}")
        elif not one.local_checks:
            yield Problem(None, "login", f"{one.name} was left out of the play")
        for problem in one.local_checks.get("problems", []):
            yield Problem(one.name, problem["check"], problem["text"])


def _clocks(node_reports: Sequence[NodeReport], tolerance: float) -> Iterator[Problem]:
    """A node's offset from the controller is known only as a range, since an answer takes time to travel."""
    offsets = {one.name: one.local_checks["clock_offset"] for one in node_reports if one.local_checks}

    def differ(first: Sequence[float], second: Sequence[float]) -> bool:
        return first[0] - second[1] > tolerance or second[0] - first[1] > tolerance

    off = {name: offset for name, offset in offsets.items() if differ(offset, (0, 0))}
    texts = {}
    for name, offset in off.items():
        texts[name] = f"{min(map(abs, offset)):.0f}s {'ahead of' if offset[0] > 0 else 'behind'} the controller's"
    outliers = [name for name in off if 2 * sum(differ(off[name], other) for other in offsets.values()) >= len(offsets)]
    for name in outliers:
        yield Problem(name, "clock", f"its clock is {texts[name]}")
    if rest := [name for name in off if name not in outliers]:
        yield Problem(None, "clock", f"the clock of {names(rest)} is {texts[rest[0]]}, which may be the wrong one")


def _network(node_reports: Sequence[NodeReport], suspects: set[str | None]) -> list[Problem]:
    """Blames the nodes that are in the most broken pairs, until no pair is left or none stands out."""
    broken = {
        (one.name, peer): obstacle
        for one in node_reports
        for peer, obstacle in one.answers.get("peers", {}).get("unreached", {}).items()
    }
    found: list[Problem] = []
    while broken:
        pairs = Counter(name for pair in set(map(frozenset, broken)) for name in pair)
        inbound = Counter(target for __, target in broken)
        evidence = {name: (pairs[name], name in suspects, inbound[name]) for name in pairs}
        strongest = max(evidence.values())
        worst = sorted(name for name in evidence if evidence[name] == strongest)
        if len(worst) == len(evidence):
            links = [f"{source} to {target} at {obstacle}" for (source, target), obstacle in broken.items()]
            return [*found, Problem(None, "network", f"there is no connection from {names(links)}")]
        for name in worst:
            if sources := [source for source, target in broken if target == name]:
                found.append(
                    Problem(name, "network", f"{names(sources)} cannot reach it at {broken[sources[0], name]}")
                )
            if targets := [target for source, target in broken if source == name]:
                found.append(Problem(name, "network", f"it cannot reach {names(targets)}"))
        broken = {pair: obstacle for pair, obstacle in broken.items() if set(pair).isdisjoint(worst)}
    return found


def _engines(node_reports: Sequence[NodeReport]) -> Iterator[Problem]:
    for one in node_reports:
        for engine, complaints in one.answers.get("peers", {}).get("engines", {}).items():
            for name, text in complaints.items():
                yield Problem(name, engine, text)


def _all_reduce(node_reports: Sequence[NodeReport]) -> Iterator[Problem]:
    failed = {one.name: result for one in node_reports if (result := one.answers.get("collect")) and result["error"]}
    culprits = [name for name, result in failed.items() if result["is_own_fault"]]
    took_part = [one for one in node_reports if "start" in one.answers]
    if culprits and len(culprits) < len(took_part):
        for name in culprits:
            yield Problem(name, "all_reduce", f"its part of the all-reduce failed: {failed[name]['error']}")
    elif failed:
        failing = list(failed)
        yield Problem(None, "all_reduce", f"the all-reduce failed on {names(failing)}: {failed[failing[0]]['error']}")
