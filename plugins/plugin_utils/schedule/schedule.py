"""One named schedule of the reaper: its folder on the controller, and its entry in cron or systemd."""

from __future__ import annotations

import contextlib
import re
import shutil

from ...module_utils.base import values
from ...module_utils.base.clock import iso_time
from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.files import atomic_write, state_folder
from ...module_utils.base.values import Json
from .schedulers import Cron, Systemd
from .script import LOG, STATUS

# Others would leave an uneven gap at the end of each hour or day.
INTERVALS = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, *(60 * hours for hours in (1, 2, 3, 4, 6, 8, 12)))


def minutes_of(every: object) -> int:
    minutes = values.seconds("schedule_every", every, 1) / 60
    if minutes not in INTERVALS:
        raise invalid("schedule_every must be minutes that divide an hour, or hours that divide a day, like 10m or 2h")
    return int(minutes)


class Schedule:
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name):
            raise invalid(f"schedule_name: '{printable(name)}' must be up to 40 letters, digits and hyphens")
        self.name, self.folder = name, state_folder().absolute() / "schedules" / name
        if re.search(r"[\n\\]", str(self.folder)):
            raise invalid(f"neither cron nor systemd can be given the path {printable(self.folder)}")
        self.script = self.folder / "run"
        self._schedulers: list[Systemd | Cron] = [kind(f"gpufleet-{name}", self.script) for kind in (Systemd, Cron)]

    def choose(self, wanted: object) -> Systemd | Cron:
        """One that has the schedule already keeps it."""
        name = values.choice("schedule_with", wanted, ("auto", "systemd", "cron"))
        candidates = [one for one in self._schedulers if name in ("auto", one.name)]
        obstacles = {one: one.obstacle() for one in candidates}
        if not (usable := [one for one in candidates if not obstacles[one]]):
            raise FleetError(Kind.UNSUPPORTED, f"nothing can run the reaper: {'; '.join(map(str, obstacles.values()))}")
        return min(usable, key=lambda one: one.installed() is None)

    def install(self, scheduler: Systemd | Cron, minutes: int, script: bytes, *, check_mode: bool) -> bool:
        """Gives whether that is a change."""
        others = [one for one in self._schedulers if one is not scheduler and one.installed() is not None]
        is_new_script = not self.script.exists() or self.script.read_bytes() != script
        is_new_entry = scheduler.installed() != scheduler.entry(minutes)
        if not check_mode:
            if is_new_script:
                self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                with atomic_write(self.script, 0o700, durable=True) as draft:
                    draft.write(script)
            if is_new_entry:
                scheduler.install(minutes)
            for other in others:
                other.remove()
        return bool(is_new_script or is_new_entry or others)

    def remove(self, *, check_mode: bool) -> bool:
        installed = [one for one in self._schedulers if one.installed() is not None]
        has_folder = self.folder.exists()
        if not check_mode:
            for scheduler in installed:
                scheduler.remove()
            if has_folder:
                shutil.rmtree(self.folder)
        return bool(installed or has_folder)

    def describe(self) -> Json:
        entries = {one.name: entry for one in self._schedulers if (entry := one.installed())}
        last_run = None
        with contextlib.suppress(OSError, ValueError):
            status = self.folder / STATUS
            rc = int(status.read_bytes())
            last_run = {"ended_at": iso_time(status.stat().st_mtime), "rc": rc, "log": str(self.folder / LOG)}
        return {
            "name": self.name,
            "installed": bool(entries) and self.script.exists(),
            "with": next(iter(entries), None),
            "entry": next(iter(entries.values()), None),
            "script": str(self.script) if self.script.exists() else None,
            "last_run": last_run,
        }


def lines(described: Json) -> list[str]:
    if not described["installed"]:
        return [f"The schedule {described['name']} is not installed."]
    told = [f"The schedule {described['name']} runs {described['script']} from {described['with']}:"]
    told.append(f"  {described['entry']}")
    if not (last := described["last_run"]):
        return [*told, "It has not run yet."]
    outcome = "FAILED" if last["rc"] else "succeeded"
    return [*told, f"Its last run {outcome} at {last['ended_at']}. The output is in {last['log']}"]
