"""The controller's notes of what it has rented on opt-in clouds, which keep those clouds in use for plain runs.

A note is written before the launch's first write, and goes once nothing of its cluster is left. This is stored data.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..base.errors import FleetError, printable
from ..base.files import atomic_write, state_folder
from ..driver import Driver

# A listing that lacks a younger launch may only be late.
SETTLED_SECONDS = 3600


@dataclass(frozen=True)
class Note:
    options: Mapping[str, Any]
    account: str | None = None  # Or the fingerprint of the credentials, where the cloud tells no account.
    written_at: float = 0


def folder(cloud: str) -> Path:
    return state_folder() / "launched" / cloud


def read(cloud: str, cluster: str | None = None) -> dict[str, Note]:
    """By cluster, the oldest first. A damaged note still says that the cloud is in use."""
    notes = {}
    for path in folder(cloud).glob("[a-z]*.json"):
        if cluster in (None, path.stem):
            try:
                stored = json.loads(path.read_bytes())
                notes[path.stem] = Note(dict(stored["options"]), stored["account"], float(stored["written_at"]))
            except (OSError, ValueError, LookupError, TypeError):
                notes[path.stem] = Note({})
    return dict(sorted(notes.items(), key=lambda entry: entry[1].written_at))


def write(driver: Driver, cluster: str, now: float) -> None:
    if driver.options_to_note is None:
        return
    note = Note(driver.options_to_note, _account(driver), now)
    try:
        folder(driver.name).mkdir(parents=True, exist_ok=True)
        with atomic_write(folder(driver.name) / f"{cluster}.json", durable=True) as draft:
            draft.write(json.dumps(asdict(note)).encode())
    except OSError as error:
        driver.warnings.append(
            f"This machine cannot note that {cluster} is on {driver.name} ({printable(error)}), so its own runs "
            f"need {_setting(driver)} too."
        )


def advice(driver: Driver, cluster: str) -> str:
    options = "".join(f", and {name} as it is here" for name in driver.options_to_note or ())
    return (
        f"{driver.name} is opt-in. On other machines, status, down, reap and the inventory see {cluster} only with "
        f"{_setting(driver)}{options}."
    )


def drop(driver: Driver, cluster: str) -> None:
    """For a run that has itself removed the last of the cluster."""
    with contextlib.suppress(OSError):
        (folder(driver.name) / f"{cluster}.json").unlink()


def settle(driver: Driver, cluster: str | None, there: Collection[str], now: float) -> None:
    """After a complete read of one cluster or of all, which found nodes or other resources of those in `there`."""
    for name, note in read(driver.name, cluster).items():
        if name in there:
            continue
        if not _would_show(driver, note):
            options = "".join(f", with {option} {printable(value)}" for option, value in note.options.items())
            driver.warnings.append(
                f"This machine rented {name} on {driver.name}{options}, and this run's credentials or settings differ "
                f"and do not show it. If it is gone, delete {folder(driver.name) / name}.json."
            )
        elif note.written_at + SETTLED_SECONDS <= now:
            drop(driver, name)


def explained(driver: Driver, error: FleetError) -> FleetError:
    """Says why a run that never asked for this cloud reads it."""
    why = f"It is in use since this machine has rented there. If all of that is gone, delete {folder(driver.name)}."
    return error.reworded(error.problem, f"{error.next_step} {why}".strip())


def _would_show(driver: Driver, note: Note) -> bool:
    options = driver.options_to_note or {}
    if note.account is None:
        return note.options == options
    narrowing = {name: set(one) for name, one in options.items() if isinstance(one, list)}
    is_covered = all(name in note.options and one >= set(note.options[name]) for name, one in narrowing.items())
    return is_covered and note.account == _account(driver)


def _setting(driver: Driver) -> str:
    return f"GPUFLEET_{driver.name.upper()}_ENABLED=true"


def _account(driver: Driver) -> str | None:
    try:
        return next(iter(driver.identities()), driver.fingerprint)
    except FleetError:
        return None
