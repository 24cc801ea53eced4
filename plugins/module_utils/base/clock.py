"""Time, behind one class so that tests can skip the waiting."""

from __future__ import annotations

import time
from datetime import datetime, timezone
from functools import cached_property

MAX_SKEW_SECONDS = 120


class Clock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    @cached_property
    def _skews(self) -> dict[str, float]:
        return {}

    def compare(self, cloud: str, its_time: float, asked_at: float) -> None:
        """`its_time` is the date of a reply that has just come."""
        self._skews[cloud] = min(max(its_time, asked_at), self.now()) - its_time

    def describe_skew(self, cloud: str) -> str | None:
        """None if this clock agrees with the cloud's last reply."""
        skew = self._skews.get(cloud, 0)
        if abs(skew) <= MAX_SKEW_SECONDS:
            return None
        return f"this machine's clock is {span(abs(skew))} {'ahead of' if skew > 0 else 'behind'} {cloud}'s"


def iso_time(moment: float) -> str:
    return datetime.fromtimestamp(moment, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def span(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours // 24}d {hours % 24}h" if hours >= 48 else f"{hours}h {minutes:02}m"
