"""Calls that do not depend on each other. The transport bounds what reaches any one host."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .errors import FleetError, combined

T = TypeVar("T")
R = TypeVar("R")

READS_AT_ONCE = 8


def map_keeping_errors(call: Callable[[T], R], items: Iterable[T], limit: int = READS_AT_ONCE) -> list[R | FleetError]:
    """Each item's result or error, in order. One failure never keeps the others from being tried."""

    def guarded(item: T) -> R | FleetError:
        try:
            return call(item)
        except FleetError as error:
            return error

    if limit <= 1:
        return list(map(guarded, items))  # Here, Ctrl-C also ends a call that waits for its turn.
    pool = ThreadPoolExecutor(limit)
    try:
        return list(pool.map(guarded, items))
    finally:
        # After Ctrl-C, creates that are still queued must not go out.
        pool.shutdown(cancel_futures=True)


def map_or_raise(call: Callable[[T], R], items: Iterable[T], limit: int = READS_AT_ONCE) -> list[R]:
    """Every answer, or an error."""
    listed = list(items)
    if len(listed) < 2:
        return list(map(call, listed))
    results = map_keeping_errors(call, listed, limit)
    if errors := [one for one in results if isinstance(one, FleetError)]:
        # One cause usually strikes many calls, whose messages differ in little but the request's id.
        raise errors[0] if len({error.kind for error in errors}) == 1 else combined(errors)
    return [one for one in results if not isinstance(one, FleetError)]


def call_all(*calls: Callable[[], Any]) -> list[Any]:
    return map_or_raise(lambda call: call(), calls)
