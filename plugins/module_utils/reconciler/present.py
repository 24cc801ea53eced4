"""State `present`: launch a new cluster with failover, or complete the one that exists."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..base.errors import AbortError, FleetError, Kind, invalid
from ..base.parallel import call_all
from ..driver import Driver, Order, Ports
from ..model import marks
from ..model.cluster import ANY_CLOUD, Offer, Resource, State, Unit, cluster_expiry, hourly_cost, live
from ..spec import ssh_keys
from ..spec.request import Request
from . import budget, changes, launch_notes, resources, size
from .all_clouds import read_all_clouds
from .launch import failover, races
from .launch.attempt import Attempt, Replan, expired
from .offers import offer_filter, offer_selection
from .plan import ContestedError, Plan, new_expiry, plan_present, refuse_duplicates
from .run import Run, Waiter

MAX_PLANS = 6
# A launch older than this has no live run behind it that could withdraw.
LIVE_LAUNCH_SECONDS = 3600


def ensure_present(run: Run, drivers: Sequence[Driver]) -> None:
    request = run.request
    limits = {driver.name: driver.capabilities.max_name_length for driver in drivers}
    if len(request.name) > max(limits.values()):
        fits = ", ".join(f"{limit} on {cloud}" for cloud, limit in limits.items())
        raise invalid(
            f"name: {len(request.name)} characters are too many", f"With our suffixes, there is room for {fits}."
        )
    if strays := sorted({place.cloud for place in request.places} - {*limits, ANY_CLOUD}):
        next_step = f"The clouds with credentials, and in clouds if that is set, are {', '.join(limits)}."
        raise invalid(f"infra names {', '.join(strays)}, which is not in use", next_step)

    known: list[Unit] = []
    for __ in range(MAX_PLANS):
        try:
            return _plan_and_apply(run, drivers, known)
        except Replan as change:
            reason = str(change)
            run.progress(f"{reason}; planning again")
    raise FleetError(
        Kind.CONFLICT, f"cluster {request.name} keeps changing: {reason}", "Let other runs end, then run again."
    )


def _plan_and_apply(run: Run, drivers: Sequence[Driver], known: list[Unit]) -> None:
    """`known` holds the cluster as an earlier look of this run found it."""
    patience_ends = run.clock.now() + min(
        races.WITHDRAWAL_GRACE_SECONDS, run.request.wait_timeout or LIVE_LAUNCH_SECONDS
    )
    while True:
        try:
            home = _find_home(run, drivers)
            _check_clock(run, [home] if home else drivers)
            if home:
                run.request = _variant_for(run.request, live(run.last_seen[home.name]))
            plan = home and plan_present(run.request, run.last_seen[home.name], home, run.clock.now())
            break
        except ContestedError as contest:
            now = run.clock.now()
            if (
                run.check_mode
                or now >= patience_ends
                or now > marks.launched_at(contest.latest_launch) + LIVE_LAUNCH_SECONDS
            ):
                raise
            run.progress(f"launch {contest.latest_launch} duplicates another; waiting for its run to withdraw")
            run.clock.sleep(5)
    if home and plan:
        known[:] = live(run.last_seen[home.name])
        if not (run.check_mode or launch_notes.read(home.name, run.request.name)):
            launch_notes.write(home, run.request.name, run.clock.now())
        _complete(run.waiter(home), plan)
    elif known:
        raise _gone(run, known)
    else:
        home = _launch(run, drivers)
    _advise(run, home)


def _check_clock(run: Run, drivers: Sequence[Driver]) -> None:
    for driver in drivers:
        if run.request.ttl or run.request.expires_at or cluster_expiry(live(run.last_seen.get(driver.name, []))):
            run.check_clock(driver)


def _gone(run: Run, known: list[Unit]) -> FleetError:
    """A new cluster would lack all that was to be copied from the old one: its hardware, its expiry and its data."""
    name, expires_at = run.request.name, cluster_expiry(known)
    if expires_at and expires_at <= run.clock.now():
        return expired(name, expires_at)
    problem = f"cluster {name} was deleted while this run worked on it, and no new one was rented"
    return FleetError(Kind.CONFLICT, problem, "To start a new one, run again with its hardware.")


def _find_home(run: Run, drivers: Sequence[Driver]) -> Driver | None:
    found = read_all_clouds(drivers, run.observe)
    if run.before is None:
        run.before = run.still_billing
    homes = [driver for driver, units in found.answers.items() if live(units)]
    if len(homes) > 1:
        refuse_duplicates([unit for driver in homes for unit in live(found.answers[driver])])
    if not homes:
        found.complete()  # The cluster may be on the cloud that could not be read.
        return None
    found.warn_of_unread_clouds(run)
    return homes[0]


def _variant_for(request: Request, units: list[Unit]) -> Request:
    """The alternative that an existing cluster was launched from, as far as one can tell."""

    def misfit(variant: Request) -> tuple[bool, bool]:
        is_elsewhere = variant.places and not any(place.contains(units[0].place) for place in variant.places)
        return any(unit.hardware and variant.hardware_mismatch(unit.hardware) for unit in units), bool(is_elsewhere)

    hardware = next((unit.hardware for unit in units if unit.hardware), None)
    return min((variant.fitted_to(hardware) if hardware else variant for variant in request.variants), key=misfit)


def _queued(run: Run, driver: Driver) -> list[Resource]:
    return [group for group in driver.groups(run.request.name) if group.is_waiting]


def _await_queued_orders(run: Run, queues: Mapping[Driver, list[Resource]]) -> None:
    """An order that another run left in a cloud's queue will bring nodes, so ordering more would double the bill."""
    for driver, orders in queues.items():
        if not orders:
            continue
        launch_id, waiter = orders[0].mark.launch_id, run.waiter(driver)
        problem = f"launch {launch_id} has an order for {run.request.name} waiting in the queue"
        for still_queued in () if run.check_mode else waiter.answers(partial(_queued, run, driver)):
            if not still_queued:
                raise Replan(f"the order of launch {launch_id} has left the queue")
            waiter.status(problem)
        next_step = f"Run again to wait longer. State absent with only_launch {launch_id} cancels it."
        raise FleetError(Kind.CONFLICT if run.check_mode else Kind.TIMEOUT, problem, next_step, cloud=driver.name)


def _with_keys(request: Request) -> Request:
    return replace(request, ssh_public_keys=request.ssh_public_keys or (ssh_keys.find_default(),))


def _launch(run: Run, drivers: Sequence[Driver]) -> Driver:
    # Rules that an earlier cluster of this name left behind are not this one's to keep.
    request = replace(_with_keys(run.request), keep_ports=False)
    choice, queues = call_all(
        partial(offer_selection.choose, drivers, request), partial(read_all_clouds, drivers, partial(_queued, run))
    )
    run.near_misses, run.ruled_out = choice.near_misses, choice.ruled_out
    choice = budget.within_budget(run, choice)
    _await_queued_orders(run, queues.complete())
    latest: dict[Driver, Attempt] = {}
    noted_before = [driver.name for driver in drivers if launch_notes.read(driver.name, request.name)]
    try:
        chosen = _fail_over(run, drivers, choice, latest)
    finally:
        for attempt in latest.values():
            if attempt.has_left_reusables:
                attempt.remove_reusables()
        for driver, attempt in latest.items():
            if attempt.has_left_nothing and driver.name not in noted_before:
                launch_notes.drop(driver, request.name)
    if chosen.driver.options_to_note is not None:
        run.warn(launch_notes.advice(chosen.driver, request.name))
    if chosen.offer.hourly_cost is None and any(one.offer.place != chosen.offer.place for one in choice.candidates):
        run.warn(f"{chosen.offer.place} was chosen without a price. To choose the place yourself, set infra.")
    return chosen.driver


def _fail_over(
    run: Run, drivers: Sequence[Driver], choice: offer_selection.Choice, latest: dict[Driver, Attempt]
) -> offer_selection.Candidate:
    """`latest` gets each cloud's last attempt."""
    request, failures = run.request, list[failover.Failure]()
    for candidate in choice.candidates:
        driver, offer, count = candidate.driver, candidate.offer, candidate.count
        if failover.is_ruled_out(candidate, failures):
            continue
        if failures and _has_appeared(run, drivers):
            raise Replan("another run has launched the cluster meanwhile")
        spec, expires_at = replace(candidate.request, count=count), new_expiry(request, run.clock.now())
        if expires_at and expires_at <= run.clock.now():
            raise expired(request.name, expires_at)
        order = Order(spec, offer, run.launch_id, expires_at, tuple(range(count)))
        others = [other for other in drivers if other is not driver]
        attempt = latest[driver] = Attempt(run.waiter(driver), count, order, others=others)
        attempt.spares_reusables = True
        try:
            _attempt(run, attempt, offer)
        except AbortError:
            raise
        except FleetError as error:
            failures.append(failover.Failure(candidate, error))
        else:
            run.request = spec
            return candidate
    # The other run's nodes may be why this one's were refused: they hold the disks, or the last stock.
    if failures and _has_appeared(run, drivers):
        raise Replan("another run has launched the cluster meanwhile")
    raise failover.nothing_delivered(request.name, failures, choice, is_settled=not run.has_unanswered_create)


def _has_appeared(run: Run, drivers: Sequence[Driver]) -> bool:
    # Every cloud was read once in this run. One that has broken down since must not block the failover.
    return any(map(live, read_all_clouds(drivers, run.observe).answers.values()))


def _attempt(run: Run, attempt: Attempt, offer: Offer) -> None:
    try:
        attempt.carry_out()
    except Replan as change:
        run.attempts.append((offer, "withdrawn", str(change)))
        raise
    except FleetError as error:
        run.attempts.append((offer, error.kind.value, error.problem))
        run.refusals.append(error)
        raise
    run.attempts.append((offer, "planned" if run.check_mode else "launched", None))
    if offer.old_python:
        run.warn(f"The image has Python {offer.old_python}. Our roles and playbooks need 3.9 or later on the nodes.")


def _complete(waiter: Waiter, plan: Plan) -> None:
    run, driver = waiter.run, waiter.driver
    if error := offer_filter.unsupported_option(driver, run.request):
        raise error
    units = live(run.last_seen[driver.name])
    # Everything that can be refused is settled before a node is removed.
    if plan.create:
        _await_queued_orders(run, {driver: _queued(run, driver)})
    order = _order_more(waiter, plan, units) if plan.create else None
    budget.check_growth(run, driver, plan, order)
    for warning in plan.warnings:
        run.warn(warning)
    # A size goes down before the nodes do, and up after them, so a run that dies never makes the next rent more.
    too_high = [unit for unit in plan.keep if (unit.cluster_size or 0) > plan.count and size.takes_writes(unit)]
    size.store(run, driver, too_high, plan.count)
    if plan.remove:
        # A second look must not take the removed ranks for a smaller cluster.
        run.request = replace(run.request, count=plan.count)
        changes.apply(waiter, changes.REMOVE, plan.remove)
        run.removed += plan.remove
    if plan.expires_at:
        undated = {unit.cloud_id for unit in plan.redate}
        behind = [unit for unit in run.last_seen[driver.name] if unit.cloud_id in undated]
        changes.apply(waiter, changes.redate(plan.expires_at), behind)
    changes.apply(waiter, changes.START, plan.start)
    run.resumed += plan.start
    attempt = Attempt(waiter, plan.count, order, adopted=plan.keep)
    if order:
        _attempt(run, attempt, order.offer)
    elif run.check_mode or all(unit.is_ready for unit in plan.keep):
        resources.reconcile(waiter, run.request)
    else:
        attempt.carry_out()
    size.store(run, driver, live(run.last_seen[driver.name]), plan.count)


def _order_more(waiter: Waiter, plan: Plan, units: list[Unit]) -> Order:
    run = waiter.run
    described = [unit for unit in plan.keep + units if unit.hardware and unit.place.region]
    if not described:
        if run.check_mode or not any(unit.state is State.PENDING for unit in units):
            problem = "could not add nodes: the cloud does not say where or what the existing ones are"
            raise FleetError(Kind.UNAVAILABLE, problem, "Try later, or remove the cluster.", cloud=waiter.driver.name)
        for listing in waiter.listings():
            if not any(unit.state is State.PENDING and not unit.hardware for unit in listing):
                raise Replan("the cloud has placed the first nodes")
        raise waiter.timeout("learn where the cluster's first nodes are")
    more = offer_selection.more_like(
        waiter.driver,
        _with_keys(run.request),
        described[0],
        plan.count,
        len(plan.create),
        is_replacing=bool(plan.remove),
    )
    return Order(more.request, more.offer, run.launch_id, plan.expires_at, plan.create)


def _advise(run: Run, driver: Driver) -> None:
    request, can, units = run.request, driver.capabilities, live(run.last_seen[driver.name])
    limits_sources = request.allowed_cidrs is not None or request.ssh_cidrs is not None
    opened = units[0].open_ports if units else ()
    if can.ports is Ports.NONE and (run.attempts or limits_sources or request.ports is not None):
        run.warn(f"{driver.name} has no firewall: every port is open until the node role installs one on each node.")
    elif can.ports is Ports.LAUNCH_ONLY and (limits_sources or request.ports_beside(opened) != opened):
        run.warn(f"{driver.name} cannot limit who connects, or close a port: the node role enforces that on each node.")
    if cluster_expiry(units) and not all(unit.self_destructs for unit in units) and run.actions:
        run.warn(
            f"{driver.name} does not enforce the expiry: {request.name} bills until the reap playbook runs, or down."
        )
    cost = hourly_cost(units)
    if cost and request.exceeds_ceiling(cost):
        run.warn(f"{request.name} already costs ${cost:.2f}/h, over max_hourly_cost.")
