"""Starting one attempt: what was lost is rented again, here or elsewhere, and the ranks are set off."""

from __future__ import annotations

import math
from collections.abc import Callable

from ...module_utils.base.clock import iso_time
from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.model import marks
from ...module_utils.model.cluster import cluster_expiry, live
from ...module_utils.reconciler.capacity import Backoff
from ...module_utils.reconciler.deletion.reasons import Moving, OwnCluster
from . import cluster, decisions, playbooks
from .handover import Handover
from .record import OPEN, Attempt, Node
from .watch import Watch

# How long a recovery waits for capacity unless told otherwise: with no node held, and while nodes bill.
FREE_WAIT_SECONDS, BILLED_WAIT_SECONDS = 24 * 3600, 1800
NOTICE_SECONDS = 15
# Any price passes it, and an offer without one does not.
ANY_KNOWN_PRICE = "1000000"
MAX_LINES_REMEMBERED = 500


class Start:
    def __init__(self, watch: Watch, attempt: Attempt) -> None:
        self._watch, self._record, self._attempt = watch, watch.record, attempt
        self._backoff = Backoff(watch.clock, watch.say)
        self._shown: set[str] = set()
        self._held: str | None = None
        self._standing: list[Node] = []  # Before this round's launch.

    def carry_out(self) -> None:
        """Returns once the attempt has started, or ended."""
        watch, attempt = self._watch, self._attempt
        while attempt.state == OPEN and not attempt.has_started:
            self._look()
            if cause := decisions.loss(attempt.nodes, watch.units):
                self._end("lost", cause)
                return
            watch.refuse_revival()
            self._standing = cluster.nodes_of([unit for unit in watch.units if unit.is_ready])
            launch_id, run = self._run_playbook()
            if attempt.state == OPEN:
                self._judge(launch_id, run)

    def _look(self) -> None:
        """A job that has run is worth waiting out an outage for."""
        watch = self._watch
        if not self._record.home:
            watch.look()
        while self._record.home and not watch.try_look():
            if watch.outage and watch.outage.kind is not Kind.UNAVAILABLE:
                raise watch.outage
            self._pause(str(watch.outage))

    def _run_playbook(self) -> tuple[str, Json]:
        watch, record = self._watch, self._record
        is_whole = record.home and sum(len(unit.ranks) for unit in watch.units if unit.is_ready) >= record.home.count
        launches = watch.orders.launches or bool(record.home and (record.launches or not is_whole))
        launch_id = marks.new_launch_id(watch.clock.now())
        record.launches += [launch_id] if launches else []
        watch.has_acted = True
        watch.save()
        variables, orders = self._variables()
        orders |= {"number": self._attempt.number, "launches": launches, "describes_cluster": watch.orders.launches}
        with playbooks.start(
            watch.invocation, playbooks.RUN, variables, orders, self._showing(), {marks.LAUNCH_ID_VARIABLE: launch_id}
        ) as run:
            while self._attempt.state == OPEN:
                has_ended = run.has_ended(within=0.1)
                self._take_over_from(run.handover)
                if has_ended:
                    break
                if cause := watch.patrol():
                    self._end("lost", cause)
            return launch_id, run.handover.run()

    def _showing(self) -> Callable[[str], None]:
        """A round of waiting says little that the one before has not."""
        earlier = set(self._shown) if self._backoff.rounds else set()

        def show(line: str) -> None:
            if len(self._shown) < MAX_LINES_REMEMBERED:
                self._shown.add(line)
            if line not in earlier:
                self._watch.show(line)

        return show

    def _variables(self) -> tuple[Json, Json]:
        """Those that replace the user's, and the options that stand in for what the user has left out."""
        record, home = self._record, self._record.home
        variables = {"cluster_name": record.cluster, "job_id": record.id, "job_detach": True, "job_down_after": False}
        variables |= {"cluster_wait_for_capacity": ""}
        options: Json = {"count": home.count} if home else {}
        if record.expires_at:
            # Nodes that others have rented since keep their own date, or their lack of one.
            is_ours = not live(self._watch.units) or cluster_expiry(self._watch.units) == record.expires_at
            variables |= {"cluster_ttl": "", "cluster_expires_at": iso_time(record.expires_at) if is_ours else ""}
        if home and not live(self._watch.units):
            variables |= {"cluster_infra": [home.place]} if record.borrowed or home.has_data_disks else {}
            options |= home.options if record.borrowed else {}
        ceiling = {"max_hourly_cost": ANY_KNOWN_PRICE} if self._watch.policy.max_total_cost else {}
        return variables, {"options": options, "fallbacks": ceiling, "has_expiry": bool(record.expires_at)}

    def _take_over_from(self, handover: Handover) -> None:
        watch, attempt = self._watch, self._attempt
        if handover.permit():
            watch.nodes.learn(handover.logins())
            return
        run = handover.run()
        if not run.get("group"):
            return
        ids = [node["id"] for node in (run["cluster"] or run["launch"]["cluster"])["nodes"]]
        if attempt.nodes and not {node.id for node in attempt.nodes} <= set(ids):
            self._end("lost", "A node was lost, and has been replaced.")
            return
        if not attempt.nodes:
            self._place(ids)
        if attempt.state == OPEN and handover.logins():
            attempt.may_run = True
            watch.save()
            handover.give_permit(decisions.time_of_cap(self._record, watch.policy))

    def _place(self, ids: list[str]) -> None:
        watch, record, attempt = self._watch, self._record, self._attempt
        self._look()
        units = [unit for unit in live(watch.units) if unit.node_ids[0] in ids]
        nodes = cluster.nodes_of(units)
        if units:
            home = record.home = watch.cluster.home_of(units)
            record.nodes, attempt.nodes = nodes, list(nodes)
            record.expires_at = cluster_expiry(units)
            record.borrowed = max(
                [record.borrowed, *(one.rank + 1 for one in nodes if one.launch_id not in record.launches)]
            )
            attempt.place, attempt.spot = home.place, home.spot
            watch.save()
        if len(nodes) < len(ids):
            self._end("lost", "A node was preempted or deleted as soon as it was up.")
        elif watch.policy.max_total_cost and cluster.hourly_cost(units) is None:
            raise invalid(f"the price of {record.cluster} is unknown, so job_max_total_cost cannot be kept")
        else:
            watch.say(f"attempt {attempt.number} is on {attempt.place}{' (spot)' * attempt.spot}.")

    def _judge(self, launch_id: str, run: Json) -> None:
        watch, attempt = self._watch, self._attempt
        outcome, launch = run.get("outcome") or {}, run.get("launch") or {}
        error = run.get("failure") or outcome.get("error") or "Its playbook run ended early. See the errors above."
        if attempt.may_run and outcome.get("job", {}).get("state") != "not_started":
            attempt.has_started = True
            watch.save()
        elif attempt.nodes:
            cause = watch.await_loss(NOTICE_SECONDS)
            self._end("lost" if cause else "not_started", cause or printable(error))
        elif launch.get("retryable") or self._is_refused_in_place(launch):
            if (
                not any(node["launch_id"] == launch_id for node in launch["still_billing"])
                and len(self._record.launches) > 1
            ):
                self._record.launches.remove(launch_id)
            if not self._move():
                self._pause(error)
        elif not self._has_lost_more():
            raise FleetError(Kind(launch.get("error_kind", "invalid")), error)

    def _has_lost_more(self) -> bool:
        """A launch fails if the nodes that it adds to go meanwhile. The next round starts from what is left."""
        self._look()
        return bool(self._record.home and decisions.loss(self._standing, self._watch.units))

    def _is_refused_in_place(self, launch: Json) -> bool:
        """Another place may have quota, a lower price, or nodes that boot."""
        kind = launch.get("error_kind")
        is_local = kind in ("quota", "timeout", "unavailable") or "over max_hourly_cost" in launch.get("msg", "")
        return bool(is_local and self._record.home and live(self._watch.units))

    def _move(self) -> bool:
        """Deletes what is left, if it may go. The next round then rents the whole cluster, wherever there is stock."""
        watch, record = self._watch, self._record
        self._look()
        standing = live(watch.units)
        self._held = decisions.why_it_stays(record, standing) if standing else None
        if not (standing and record.home) or self._held:
            return False
        watch.refuse_revival()
        watch.say(f"{record.home.place} cannot replace what was lost, so the whole cluster is rented anew.")
        known = record.nodes
        watch.disown({unit.cloud_id for unit in standing})
        reason = Moving(lambda ids: watch.nodes.reports(ids, self._attempt.number - 1), record.home.count)
        result = watch.cluster.tear_down(OwnCluster(record.launches, reason))
        self._held = result.get("msg") or result["kept"]
        record.nodes = known if self._held else []
        return not self._held

    def _pause(self, error: str) -> None:
        watch, clock = self._watch, self._watch.clock
        usual = BILLED_WAIT_SECONDS if live(watch.units) else FREE_WAIT_SECONDS
        patience = watch.orders.wait_for_capacity
        until = self._backoff.began + (usual * (self._attempt.number > 1) if patience is None else patience)
        limits = (self._record.expires_at, decisions.time_of_cap(self._record, watch.policy))
        held = f" The nodes that are left stay and bill, because {self._held}." if self._held else ""
        if self._backoff.rounds == 0 and until > clock.now():
            watch.say(f"{error}{held}")
        pause = self._backoff.next_pause(min(until, *(one or math.inf for one in limits)))
        watch.refuse_revival()
        if pause is None:
            tried = f" {self._backoff.summary}" if self._backoff.rounds > 1 else ""
            raise FleetError(Kind.CAPACITY, f"{error}{held}{tried}", "Run the same command again to go on.")
        resume_at = clock.now() + pause
        while (left := resume_at - clock.now()) > 0:
            clock.sleep(min(left, 5))
            watch.lease.confirm()
            watch.refuse_to_go_on()

    def _end(self, state: str, cause: str) -> None:
        self._attempt.end(state, cause, self._watch.clock.now())
        self._watch.save()
