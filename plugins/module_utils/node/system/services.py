"""Starting a systemd service that listens on a port, with a useful error when it does not come up."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Sequence

from .machine import NodeError, attempt, polls, run, service_state

MAX_CRASHES = 3


def is_active(service: str) -> bool:
    return service_state(service)["ActiveState"] == "active"


def start_failure(title: str, service: str) -> NodeError:
    log = attempt("journalctl", f"--unit={service}", "--lines=20", "--output=cat", "--no-pager").stdout
    return NodeError(f"{title} did not start. The end of its log:\n{log}")


def restart(title: str, service: str, address: str, ports: Sequence[int], timeout: float) -> None:
    start_anew(title, service, address, ports)
    await_start(title, service, address, ports[0], timeout)


def start_anew(title: str, service: str, address: str, ports: Sequence[int]) -> None:
    """All `ports` must be free."""
    run("systemctl", "stop", service)
    if taken := [port for port in ports if _is_listening(address, port)]:
        raise NodeError(f"{title} needs port {taken[0]}, on which another program listens.")
    attempt("systemctl", "start", service)


def await_start(title: str, service: str, address: str, port: int, timeout: float) -> None:
    for __ in polls(timeout):
        if _is_listening(address, port):
            return
        state = service_state(service)
        if int(state["NRestarts"]) >= MAX_CRASHES or state["ActiveState"] in ("failed", "inactive"):
            break
    raise start_failure(title, service)


def _is_listening(address: str, port: int) -> bool:
    # Loopback too: behind NAT a node may not reach its own public address.
    for host in ("127.0.0.1", address):
        with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=1):
            return True
    return False
