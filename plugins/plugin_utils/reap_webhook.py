"""Telling a webhook what the reaper has done, and what it is about to do. The address is a secret."""

from __future__ import annotations

import contextlib
import hashlib
import html
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..module_utils.base.clock import span
from ..module_utils.base.errors import printable
from ..module_utils.base.files import state_folder
from ..module_utils.base.values import Json
from ..module_utils.http import replies

WARN_BEFORE = "1h"
# For all messages of a run together.
DEADLINE_SECONDS = 10
NOTE_LIFETIME_SECONDS = 90 * 86400
_FIELDS = ("name", "cloud", "region", "owner", "labels", "hourly_cost", "expires_at")


@dataclass(frozen=True)
class Message:
    event: str  # expiring, deleted or stopped.
    cluster: Json
    reason: str

    @property
    def id(self) -> str:
        facts = [self.event, *map(self.cluster.get, ("name", "cloud", "launched_at", "expires_at"))]
        is_repeatable = self.event == "stopped"
        return hashlib.sha256(repr([*map(str, facts), is_repeatable and self.reason]).encode()).hexdigest()[:16]

    @property
    def body(self) -> Json:
        cluster = {key: self.cluster[key] for key in _FIELDS}
        owner = f" of {printable(cluster['owner'])}" if cluster["owner"] else ""
        fate = "will be deleted" if self.event == "expiring" else f"was {self.event}"
        text = f"The cluster {cluster['name']}{owner} on {cluster['cloud']} {fate}: {self.reason}."
        # In Slack, <!channel> would call everybody.
        return {"id": self.id, "event": self.event, "text": html.escape(text, quote=False), "cluster": cluster}


def expiry_warnings(clusters: Sequence[Json], before: float, every: float | None, now: float) -> list[Message]:
    """Those not sent yet. A reaper that keeps no files goes by `every`, the time between its runs."""
    messages = []
    for cluster in clusters:
        expires_at = replies.as_timestamp(cluster["expires_at"])
        if not expires_at or not 0 < expires_at - now <= before:
            continue
        due_at = max(expires_at - before, replies.as_timestamp(cluster["launched_at"]) or 0)
        reason = f"it expires in {span(expires_at - now)}, at {cluster['expires_at']}, unless it is extended"
        message = Message("expiring", cluster, reason)
        # Half a period more, since runs do not start on the second: better twice than never.
        if not _note(message).exists() and not (every and now - due_at > 1.5 * every):
            messages.append(message)
    return messages


def post(url: str, messages: Sequence[Message]) -> str | None:
    """Gives what went wrong, in words without the address."""
    problems: list[str] = []
    sent: list[Message] = []
    # A thread, because a timeout bounds neither a name lookup nor a reply that trickles.
    sender = threading.Thread(target=_send, args=(url, messages, sent, problems), daemon=True)
    sender.start()
    sender.join(DEADLINE_SECONDS)
    _remember([message for message in sent[:] if message.event == "expiring"])
    if len(sent) == len(messages):
        return None
    cause = problems[0] if problems else f"no answer within {DEADLINE_SECONDS} seconds"
    return f"reap_webhook took {len(sent)} of {len(messages)} message(s): {cause}."


def _send(url: str, messages: Sequence[Message], sent: list[Message], problems: list[str]) -> None:
    import requests

    for message in messages:
        try:
            with requests.post(
                url, json=message.body, timeout=DEADLINE_SECONDS, allow_redirects=False, stream=True
            ) as reply:
                status = reply.status_code
        except Exception as error:  # noqa: BLE001 - its text, or a traceback, would hold the address
            problems.append(f"it cannot be reached ({type(error).__name__})")
            return
        if 200 <= status < 300:
            sent.append(message)
        else:
            problems.append(f"it answered HTTP {status}")


def _note(message: Message) -> Path:
    return state_folder() / "warned" / message.id


def _remember(messages: Sequence[Message]) -> None:
    for note in map(_note, messages):
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
    if messages:
        with contextlib.suppress(OSError):
            for old in _note(messages[0]).parent.iterdir():
                if old.stat().st_mtime < time.time() - NOTE_LIFETIME_SECONDS:
                    old.unlink()
