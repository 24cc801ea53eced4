"""No work is destroyed on a guess: each try of an automatic delete first asks here whether its reason still holds."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from ...base.errors import FleetError
from ...http import transport
from ...model.cluster import Unit

T = TypeVar("T")


class KeepError(Exception):
    """The reason no longer holds, or cannot be known. The text says why, to follow "because"."""


@dataclass
class Progress:
    """By cloud id. A node that a delete may have reached can go silent while the cloud still shows it running."""

    tried: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)


class Reason(ABC):
    """Why nodes are deleted, or stopped, without a person asking for it just then."""

    needs_listing = True
    ends_recovery = False  # A job that was on the nodes is not to bring them back.

    @abstractmethod
    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        """None if the reason holds. `units` are the cluster's, as listed a moment ago."""


class Guard:
    """Holds the writes of one teardown to its reason. Without a reason, a person asked, and all may go out."""

    def __init__(self, reason: Reason | None, observe: Callable[[], list[Unit]]) -> None:
        self._reason = reason
        self._observe = observe
        self._progress = Progress()
        self._lock = threading.Lock()
        self._checks_begun = 0
        self._stale_up_to = 0
        self._verdict: Exception | None = None

    def expire(self) -> None:
        """Time has passed, so what was checked before counts no longer."""
        self._stale_up_to = self._checks_begun

    def confirm(self) -> None:
        """Raises KeepError, or FleetError if the cloud cannot be read. Writes that go out together share one check."""
        if self._reason is None:
            return
        with self._lock:
            if self._checks_begun <= self._stale_up_to:
                self._checks_begun += 1
                self._verdict = self._check(self._reason)
            if self._verdict:
                raise self._verdict

    def send(self, cloud_id: str, write: Callable[[], T]) -> T:
        """The transport's own retries are tries too."""

        def confirm_anew() -> None:
            self.expire()
            self.confirm()

        self.confirm()
        self._progress.tried.add(cloud_id)
        with transport.watch_writes(transport.Writes(before_resend=confirm_anew)):
            result = write()
        self._progress.accepted.add(cloud_id)
        return result

    def _check(self, reason: Reason) -> Exception | None:
        try:
            units = self._observe()
        except FleetError as error:
            return error if reason.needs_listing else None
        why = reason.why_keep(units, self._progress)
        return KeepError(why) if why else None
