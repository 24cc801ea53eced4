"""What the playbooks that look at all clouds print, as lines of text."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils.base.values import Json
from ...module_utils.reconciler import view
from .formatting import dollars, gpus, place, table


def offers(result: Json, limit: int) -> list[str]:
    found, lines = result["offers"], ["No offer fits."]
    if found:
        header = ("WHERE", "INSTANCE TYPE", "GPUS", "CPUS", "GIB", "STOCK", "A NODE", "NODES", "IN ALL")
        lines = table(header, list(map(_offer_row, found[: int(limit) or None])))
    if result["total"] >= len(lines):
        lines.append(f"... and {result['total'] - len(lines) + 1} more. offers_limit=0 shows all.")
    if result["near_misses"]:
        lines.append(f"Near misses: {', '.join(result['near_misses'])}")
    return lines + [f"Ruled out: {entry['cloud']}: {entry['reason']}" for entry in result["ruled_out"]]


def _offer_row(offer: Json) -> tuple[object, ...]:
    return (
        place(offer),
        offer["instance_type"] + (" (spot)" if offer["spot"] else ""),
        gpus(offer),
        offer["cpus"],
        offer["memory"],
        f"{offer['reserved']} reserved" if offer["reserved"] else offer["available"],
        dollars(offer["hourly_cost"]),
        offer["count"],
        dollars(offer["cluster_hourly_cost"]),
    )


def accounts(result: Json) -> list[str]:
    rows = [
        (
            account["cloud"],
            _login_state(account, result),
            account["account"],
            account["source"],
            account["source"] and (account["expires_at"] or ("yes" if account["expires"] else "no")),
        )
        for account in result["accounts"]
    ]
    fixes = [
        f"{account['cloud']}: {account['problem']}. {account['next_step']}"
        for account in result["accounts"]
        if not account["ready"]
    ]
    fixes += [
        f"{one['cloud']}: the credentials in {one['source']} are not used, since this cloud is opt-in. To rent there, "
        f"name it in cluster_clouds or cluster_infra, or set GPUFLEET_{one['cloud'].upper()}_ENABLED=true."
        for one in result["unused"]
    ]
    return table(("CLOUD", "STATE", "ACCOUNT", "CREDENTIALS FROM", "EXPIRE"), rows) + (["", *fixes] if fixes else [])


def _login_state(account: Json, result: Json) -> str:
    if account["is_passed_over"]:
        return "left out"
    return "ready" if account["ready"] else "NOT READY" if account["cloud"] in result["broken"] else "not set up"


def preflight(result: Json) -> list[str]:
    lines = []
    for one in result["findings"]:
        where = f"{one['cloud']}: " if one["cloud"] else ""
        lines += [f"{'BLOCKS' if one['blocks'] else 'Note'}: {where}{one['problem']}.", f"  {one['fix']}"]
    if result["can_launch"] is None:
        return [*lines, "To check a launch too, give the variables of up, such as cluster_accelerators."]
    if not result["can_launch"]:
        return [*lines, "This launch cannot work."]
    if not (offer := result["offer"]):
        return [*lines, "The cluster has its nodes already."]
    where = f"{offer['instance_type']} in {place(offer)}, at {dollars(offer['hourly_cost'])} a node"
    return [*lines, f"Nothing found stands in the way of {where}. Only the launch can tell that there is stock."]


def reaped(outcome: Json, planned: bool) -> list[str]:
    removed, stopped = ("Would remove", "Would stop") if planned else ("Removed", "Stopped")
    lines = [
        f"{removed} {one['name']} on {one['cloud']}: expired at {one['expires_at']}." for one in outcome["expired"]
    ]
    lines += [
        f"{stopped if one['action'] == 'stop' else removed} {one['name']} on {one['cloud']}: {one['reason']}."
        for one in outcome["idle"]
    ]
    lines += [
        f"{removed} the leftover {one['kind']} {one['cloud_id']} on {one['cloud']}." for one in outcome["leftovers"]
    ]
    kept = [
        f"Left {one['name']} on {one['cloud']} alone: {one['reason']}.\n"
        f"  {view.still_rented(one['name'], one['hourly_cost'], None)}"
        for one in outcome["left_alone"]
    ]
    errors = [f"Error: {error}" for error in outcome["errors"]]
    return (lines or ([] if errors else ["Nothing to reap."])) + kept + errors


OVERVIEWS: dict[str, Callable[..., list[str]]] = {one.__name__: one for one in (offers, accounts, preflight, reaped)}
