"""Reading a paged list without missing a row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..base.errors import FleetError, Kind

T = TypeVar("T")

MAX_PAGES = 2000
MAX_PASSES = 6


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Mapping[str, T]  # By id, strangers' rows included.
    is_last: bool | None = None  # None where the API does not say.


def follow_tokens(cloud: str, action: str, fetch: Callable[[str | None], tuple[Iterable[T], str | None]]) -> list[T]:
    """Every row of a list whose pages each name the next. An empty page ends nothing."""
    rows: list[T] = []
    token, seen = None, set()
    for __ in range(MAX_PAGES):
        page, token = fetch(token)
        rows += page
        if not token:
            return rows
        if token in seen:
            raise FleetError(Kind.UNAVAILABLE, f"could not {action}: a page token repeats", "Run again.", cloud=cloud)
        seen.add(token)
    raise FleetError(Kind.UNAVAILABLE, f"could not {action}: the list runs past {MAX_PAGES} pages", cloud=cloud)


def read_all(cloud: str, fetch: Callable[[int], Page[T]], seen_before: set[str] | None = None) -> list[T]:
    """Every row of a list that goes by page number.

    When a row leaves the list between two pages, the rest move up and one is skipped. So a pass
    of several requests counts only once a second pass shows that none of its rows has left.

    `seen_before` is kept from one poll to the next. A pass that has all of those rows needs no second one: it can
    lack only a row that is brand new, as any listing can.
    """
    rows = _confirmed_rows(cloud, fetch, seen_before or set())
    if seen_before is not None:
        seen_before.clear()
        seen_before.update(rows)
    return list(rows.values())


def _confirmed_rows(cloud: str, fetch: Callable[[int], Page[T]], seen_before: Set[str]) -> dict[str, T]:
    rows, requests = _one_pass(cloud, fetch, None)
    if requests == 1 or (seen_before and seen_before <= rows.keys()):
        return rows
    for __ in range(MAX_PASSES):
        again, requests = _one_pass(cloud, fetch, rows.keys())
        if requests == 1 or rows.keys() <= again.keys():
            return again
        rows = again
    raise FleetError(Kind.UNAVAILABLE, "could not list nodes: the list kept changing", "Run again.", cloud=cloud)


def _one_pass(cloud: str, fetch: Callable[[int], Page[T]], enough: Set[str] | None) -> tuple[dict[str, T], int]:
    rows: dict[str, T] = {}
    previous: Set[str] = set()
    for number in range(1, MAX_PAGES + 1):
        page = fetch(number)
        rows.update(page.rows)
        # Past its end, an API that gives no total answers with nothing or with the last page again.
        has_ended = (not page.rows or page.rows.keys() == previous) if page.is_last is None else page.is_last
        if has_ended or (enough is not None and enough <= rows.keys()):
            return rows, number
        previous = page.rows.keys()
    raise FleetError(Kind.UNAVAILABLE, f"could not list nodes: the list runs past {MAX_PAGES} pages", cloud=cloud)
