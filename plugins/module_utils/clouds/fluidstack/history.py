"""Whether a failed instance ever ran. Neither API says so, and a resume can fail as well as a first boot."""

from __future__ import annotations

from dataclasses import replace

from ...base.clock import Clock
from ...model import marks
from ...model.cluster import State, Unit

# A failed instance without an address never ran, unless it has had time to run, stop and lose the address.
FIRST_BOOT_SECONDS = 3600


class History:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.have_run: dict[str, Unit] = {}  # By cloud id, as this run last saw them alive.

    def judge(self, unit: Unit) -> Unit:
        """The unit, with `is_disposable` set."""
        if unit.details["has_address"] or unit.state in (State.RUNNING, State.STOPPING, State.STOPPED):
            self.have_run[unit.cloud_id] = unit
        is_new = self._clock.now() < marks.launched_at(unit.mark.launch_id) + FIRST_BOOT_SECONDS
        return replace(unit, is_disposable=unit.state is State.FAILED and is_new and unit.cloud_id not in self.have_run)
