"""Parsers for option values as people type them. Each refuses bad input with one clear message."""

from __future__ import annotations

import ipaddress
import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from .errors import invalid, printable

Json = dict[str, Any]

MAX_LIFETIME = 3650 * 86400
MAX_LIST_LENGTH = 2000
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_GIB = {"": 1, "m": 1 / 1024, "g": 1, "t": 1024}
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1", "t", "y"), True),
    **dict.fromkeys(("false", "no", "off", "0", "f", "n"), False),
}
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]+)?"
_LOGIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_HOST_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,251}[A-Za-z0-9])?")


@dataclass(frozen=True, order=True)
class PortRange:
    first: int
    last: int

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


@dataclass(frozen=True)
class Amount:
    """`32`, or `32+` for at least that much."""

    value: float
    or_more: bool
    per_cpu: bool = False  # `4x`: at least that much for each vCPU.

    def __str__(self) -> str:
        return f"{self.value:g}{'x' if self.per_cpu else '+' * self.or_more}"

    def with_cpus(self, cpus: float | None) -> Amount:
        return Amount(self.value * (cpus or math.inf), or_more=True) if self.per_cpu else self

    def matches(self, actual: float) -> bool:
        return math.isclose(actual, self.value) or (self.or_more and actual > self.value)


def is_blank(value: object) -> bool:
    """Left out. AWX surveys send an empty string for a question that was not answered."""
    return value is None or (isinstance(value, str) and not value.strip())


def text(value: object) -> str | None:
    return None if is_blank(value) else str(value).strip()


def items(value: object) -> list[str]:
    """A list, or the text that `-e key=a,b` or `-e key=[a,b]` makes of one."""
    parts = value if isinstance(value, (list, tuple)) else [] if value is None else [value]
    words = (word.strip("'\" \t\r\n") for part in parts for word in str(part).strip().strip("[]").split(","))
    found = [word for word in words if word]
    if len(found) > MAX_LIST_LENGTH:
        raise invalid(f"a list that starts with '{printable(found[0])}' has over {MAX_LIST_LENGTH} entries")
    return found


def cluster_name(value: object) -> str:
    name = text(value)
    if name is None:
        raise invalid("name: the cluster needs one", "Give a name such as 'train'; playbooks take it as cluster_name.")
    if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        spelling = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
        raise invalid(
            f"name: '{printable(name)}' must be lower-case letters, digits and hyphens, starting with a letter",
            f"'{printable(spelling if spelling[:1].isalpha() else f'cluster-{spelling}'.strip('-'))}' would do.",
        )
    return name


def whole_number(option: str, value: object, lowest: int, highest: int) -> int:
    match = re.fullmatch(r"([0-9]{1,9})(?:\.0+)?", str(value).strip())
    if not match or not lowest <= int(match[1]) <= highest:
        raise invalid(f"{option}: '{printable(value)}' is not a whole number from {lowest} to {highest}")
    return int(match[1])


def dollars(option: str, value: object) -> float:
    match = re.fullmatch(rf"\$?\s*({_NUMBER})", str(value).strip())
    if not match or float(match[1]) <= 0:
        raise invalid(f"{option}: '{printable(value)}' is not an amount of US dollars above 0", "Write it like 24.50.")
    return float(match[1])


def cpus(value: object) -> Amount:
    match = re.fullmatch(rf"({_NUMBER})\s*(\+?)", str(value).strip())
    if not match or float(match[1]) <= 0:
        raise invalid(f"cpus: '{printable(value)}' is not a number of vCPUs", "Write 32, or 32+ for at least 32.")
    return Amount(float(match[1]), bool(match[2]))


def size(option: str, value: object) -> Amount:
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([mgt])i?b?)?\s*(\+?)", str(value).strip().lower())
    if not match or float(match[1]) <= 0:
        raise invalid(f"{option}: '{printable(value)}' is not a size", "Write 64 (GiB), 64+, 512MB or 2TB.")
    return Amount(float(match[1]) * _GIB[match[2] or ""], bool(match[3]))


def memory(value: object) -> Amount:
    ratio = re.fullmatch(rf"({_NUMBER})\s*x", str(value).strip().lower())
    return Amount(float(ratio[1]), or_more=True, per_cpu=True) if ratio else size("memory", value)


def duration(option: str, value: object) -> float:
    spelled, part = str(value).lower().replace(" ", ""), rf"({_NUMBER})([smhdw])"
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, spelled))
    if not re.fullmatch(f"(?:{part})+", spelled) or not 0 < seconds <= MAX_LIFETIME:
        raise invalid(
            f"{option}: '{printable(value)}' is not a duration of up to 3650d", "Write it like 90m, 8h or 2d."
        )
    return seconds


def seconds(option: str, value: object, least: int) -> float:
    """A duration, or a bare number of seconds."""
    return whole_number(option, value, least, MAX_LIFETIME) if str(value).strip().isdigit() else duration(option, value)


def duration_or_off(option: str, value: object) -> float:
    return 0 if as_boolean(value) is False else duration(option, value)


def as_datetime(value: object) -> datetime | None:
    """Of an RFC 3339 time, to the second. Python 3.10 reads neither its Z nor its nanoseconds."""
    try:
        return datetime.fromisoformat(re.sub(r"[zZ]$", "+00:00", re.sub(r"\.[0-9]+", "", str(value).strip())))
    except ValueError:
        return None


def future_moment(option: str, value: object, now: float) -> float:
    example = "Write it with a time zone, like 2030-01-31T18:00:00Z."
    if (moment := as_datetime(value)) is None:
        raise invalid(f"{option}: '{printable(value)}' is not a date and time", example)
    if moment.tzinfo is None:
        raise invalid(f"{option}: '{printable(value)}' has no time zone", example)
    if not now < moment.timestamp() <= now + MAX_LIFETIME:
        raise invalid(f"{option}: {printable(value)} is not within the next ten years")
    return moment.timestamp()


def choice(option: str, value: object, choices: tuple[str, ...]) -> str:
    word = str(value).strip().lower()
    if word not in choices:
        raise invalid(f"{option}: '{printable(value)}' is not one of {', '.join(choices)}")
    return word


def as_boolean(value: object) -> bool | None:
    """In any of Ansible's spellings. None for a value that is neither true nor false."""
    return _BOOLEANS.get(str(value).strip().lower())


def boolean(option: str, value: object) -> bool:
    state = as_boolean(value)
    if state is None:
        raise invalid(f"{option}: '{printable(value)}' is not true or false")
    return state


def ports(value: object) -> tuple[PortRange, ...]:
    """Sorted, with ranges that touch joined."""
    joined: list[PortRange] = []
    for one in sorted(map(_port_range, items(value))):
        if joined and one.first <= joined[-1].last + 1:
            joined[-1] = PortRange(joined[-1].first, max(one.last, joined[-1].last))
        else:
            joined.append(one)
    return tuple(joined)


def _port_range(word: str) -> PortRange:
    match = re.fullmatch(r"([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?", word)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= 65535:
        raise invalid(
            f"ports: '{printable(word)}' is not a port from 1 to 65535, or a rising range",
            "Write it like 8080 or 9000-9010.",
        )
    return PortRange(int(match[1]), int(match[2] or match[1]))


def port_numbers(ranges: tuple[PortRange, ...] | None) -> list[int]:
    return [port for one in ranges or () for port in range(one.first, one.last + 1)]


def cidrs(option: str, value: object) -> tuple[str, ...]:
    networks = []
    for word in items(value):
        try:
            networks.append(str(ipaddress.ip_network(word, strict=False)))
        except ValueError:
            raise invalid(
                f"{option}: '{printable(word)}' is not an address range", "Write it like 203.0.113.0/24."
            ) from None
    return tuple(sorted(set(networks)))


def login_name(option: str, value: object) -> str:
    name = str(value).strip()
    if not is_login_name(name):
        raise invalid(f"{option}: '{printable(value)}' is not a login name")
    return name


def is_login_name(value: object) -> bool:
    return isinstance(value, str) and bool(_LOGIN_NAME.fullmatch(value))


def is_host(value: object) -> bool:
    """An address or a host name: nothing that ssh could read as an option, or a shell as code."""
    if not isinstance(value, str):
        return False
    return bool(_HOST_NAME.fullmatch(value) or (":" in value and re.fullmatch(r"[0-9A-Fa-f:.]{2,45}", value)))
