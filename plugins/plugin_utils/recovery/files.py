"""One job's files in a store: its record, each attempt's output, and the notes that others leave for it."""

from __future__ import annotations

from pathlib import Path

from ...module_utils.reconciler import takedowns
from . import record
from .record import JobRecord
from .stores import FolderStore, Store

RECORD = "record.json"


def job_ids(store: Store, cluster: str) -> list[str]:
    return sorted(name.partition("/")[0] for name in store.list(cluster) if name.partition("/")[2] == RECORD)


def note_takedown(store: Store, cluster: str) -> None:
    if job_ids(store, cluster):
        store.write(f"{cluster}/{takedowns.NOTE}", takedowns.new_note())


class JobFiles:
    def __init__(self, store: Store, cluster: str, job_id: str) -> None:
        self.store, self.cluster, self.id = store, cluster, job_id
        self.folder = f"{cluster}/{job_id}"
        self.address = f"{store.address}/{self.folder}"

    def load(self) -> JobRecord | None:
        content = self.store.read(f"{self.folder}/{RECORD}")
        return None if content is None else record.load(content, self.cluster, self.id, f"{self.address}/{RECORD}")

    def save(self, job: JobRecord) -> None:
        self.store.write(f"{self.folder}/{RECORD}", job.dump())

    def cancel(self) -> None:
        """A file of its own, since only the holder of the lease writes the record."""
        self.store.write(f"{self.folder}/cancelled", b"cancelled\n")

    def is_cancelled(self) -> bool:
        return self.store.read(f"{self.folder}/cancelled") is not None

    def forget_earlier_job(self) -> None:
        """What is left of a job of this id whose record was deleted."""
        for name in self.store.list(self.folder):
            if name == "cancelled" or name.endswith(".log"):
                self.store.delete(f"{self.folder}/{name}")

    def takedown_notes(self) -> list[str]:
        """This machine's, and the store's."""
        stores = (FolderStore(takedowns.jobs_folder()), self.store)
        notes = (store.read(f"{self.cluster}/{takedowns.NOTE}") for store in stores)
        return sorted({note.decode(errors="replace") for note in notes if note})

    def output(self, attempt: int) -> Path:
        return self.store.working_copy(f"{self.folder}/attempt-{attempt}.log")

    def push_output(self, attempt: int) -> None:
        self.store.push(f"{self.folder}/attempt-{attempt}.log")
