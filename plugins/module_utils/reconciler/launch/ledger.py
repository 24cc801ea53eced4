"""The creates of one attempt, and what became of each. A rollback removes what is in here, and nothing else."""

from __future__ import annotations

import threading
from dataclasses import replace

from ...base.errors import FleetError, Kind, OutcomeUnknownError, RefusedError, combined
from ...base.parallel import map_keeping_errors
from ...driver import Driver, Operation, Order
from ...http import transport
from ...model.cluster import Unit
from ..run import Run

# How long a new unit may be missing from listings. Hyperbolic advises this wait before a second create.
LISTING_GRACE_SECONDS = 60
MAX_SENDS_PER_RANK = 3


class Ledger:
    def __init__(self, run: Run, driver: Driver, order: Order | None) -> None:
        self._run = run
        self._driver = driver
        self._order = order
        self._lock = threading.Lock()
        self._sends: dict[int, int] = {}
        self._operations: list[tuple[Operation, tuple[int, ...]]] = []
        self._last_loss: FleetError | None = None
        # Ranks whose create named no unit. A unit with our launch id and such a rank is ours.
        self._unnamed: set[int] = set()
        # By first rank: what no listing has shown yet, and when it was ordered.
        self._awaited: dict[int, tuple[Unit, float]] = {}
        self.own: dict[str, Unit] = {}
        self.ever_listed: set[str] = set()

    @property
    def awaited_ranks(self) -> set[int]:
        return {rank for unit, __ in self._awaited.values() for rank in unit.ranks}

    @property
    def has_operations(self) -> bool:
        return bool(self._operations)

    def is_underway(self, unit: Unit) -> bool:
        return any(unit.mark.rank in ranks for __, ranks in self._operations)

    def place(self, prepared: Order) -> None:
        self._order = prepared
        self._create(prepared.ranks)

    def _create(self, ranks: tuple[int, ...]) -> None:
        """The first call goes alone, so that a refusal costs one request. After any refusal no more go out."""
        if not ranks or not self._order:
            return
        offer = self._order.offer
        size = offer.unit_size or offer.batch_size or self._driver.capabilities.batch_size
        first, *rest = [ranks[start : start + size] for start in range(0, len(ranks), size)]
        refused = threading.Event()

        def send(batch: tuple[int, ...]) -> None:
            try:
                if not refused.is_set():
                    self._send(batch)
            except FleetError:
                refused.set()
                raise

        send(first)
        results = map_keeping_errors(send, rest, self._driver.capabilities.concurrency)
        if errors := [result for result in results if isinstance(result, FleetError)]:
            raise combined(errors)

    def _send(self, ranks: tuple[int, ...]) -> None:
        if self._order is None:
            raise AssertionError("nothing was ordered")
        firsts = ranks[:: self._order.offer.unit_size or 1]
        with self._lock:
            self._unnamed.update(firsts)
            self._sends.update({rank: self._sends.get(rank, 0) + 1 for rank in firsts})
        expected = {rank: self._order.pending_unit("", rank) for rank in firsts}
        writes = transport.Writes()
        try:
            with transport.watch_writes(writes):
                receipt = self._driver.create(replace(self._order, ranks=ranks))
        except OutcomeUnknownError as error:
            self._last_loss = error
            self._run.progress(f"{error.problem}; looking for the node before asking again")
        except Exception:
            # The refusal of a later try says nothing of an earlier one.
            if writes.may_have_landed:
                self._await(expected)
            raise
        else:
            with self._lock:
                for unit in receipt.units:
                    expected[unit.mark.rank] = self.own[unit.cloud_id] = unit
                    if self._sends[unit.mark.rank] == 1:
                        self._unnamed.discard(unit.mark.rank)
                if receipt.operation:
                    self._operations.append((receipt.operation, firsts))
        self._await(expected)

    def _await(self, expected: dict[int, Unit]) -> None:
        with self._lock:
            self._awaited.update({rank: (unit, self._run.clock.now()) for rank, unit in expected.items()})
            self._publish()

    def poll_operations(self) -> None:
        """Raises the error of an operation that failed. An outage leaves it for the next poll."""
        polled, errors = self._operations, []
        results = map_keeping_errors(lambda entry: entry[0](), polled, self._driver.capabilities.concurrency)
        now, self._operations = self._run.clock.now(), []
        for (operation, ranks), result in zip(polled, results, strict=True):
            if isinstance(result, FleetError) and result.kind is not Kind.UNAVAILABLE:
                errors.append(result)
                # If only the question was refused, the create may still bring nodes.
                if not isinstance(result, RefusedError):
                    self._forget(ranks)
            elif isinstance(result, FleetError) or not result:
                self._operations.append((operation, ranks))
            # The grace for a late listing starts when the operation ends.
            self._awaited.update({rank: (self._awaited[rank][0], now) for rank in ranks if rank in self._awaited})
        if errors:
            raise errors[0]

    def account_for(self, listing: list[Unit]) -> None:
        for unit in listing:
            is_late_arrival = unit.mark.launch_id == self._run.launch_id and unit.mark.rank in self._unnamed
            if unit.cloud_id in self.own or is_late_arrival:
                is_news = unit.cloud_id not in self.own
                self.own[unit.cloud_id] = unit
                self.ever_listed.add(unit.cloud_id)
                awaited = self._awaited.get(unit.mark.rank)
                if awaited and (awaited[0].cloud_id == unit.cloud_id or (is_news and not awaited[0].cloud_id)):
                    self._forget((unit.mark.rank,))

    def overdue(self) -> list[Unit]:
        """Stop awaiting what no listing has shown in time, and return it. Call it after a successful listing."""
        cutoff = self._run.clock.now() - LISTING_GRACE_SECONDS
        late = [unit for unit, ordered_at in self._awaited.values() if ordered_at <= cutoff and not self._operations]
        self._forget(tuple(unit.mark.rank for unit in late))
        if any(not unit.cloud_id for unit in late):
            self._run.has_unanswered_create = True
            self._run.warn(
                f"{self._driver.name}: a create got no answer, and no node appeared within {LISTING_GRACE_SECONDS}s. "
                f"Should one appear later, status will show it with the launch id {self._run.launch_id}."
            )
        return late

    def resend(self, lost: list[Unit]) -> None:
        if any(self._sends[unit.mark.rank] >= MAX_SENDS_PER_RANK for unit in lost):
            problem = self._last_loss.problem if self._last_loss else "new nodes never appeared"
            raise FleetError(Kind.UNAVAILABLE, problem, "Try later.", cloud=self._driver.name)
        self._create(tuple(rank for unit in lost for rank in unit.ranks))

    def _forget(self, ranks: tuple[int, ...]) -> None:
        for rank in ranks:
            self._awaited.pop(rank, None)
        self._publish()

    def _publish(self) -> None:
        self._run.unlisted = [unit for unit, __ in self._awaited.values()]
