"""Asking a service whether it is ready."""

from __future__ import annotations

import contextlib
import socket
from http.client import HTTPConnection, HTTPException

from ...base.values import Json
from ..system.machine import NodeError, polls
from .address import LOOPBACK

PAUSE_SECONDS = 0.5


def refuse_taken_port(service: Json) -> None:
    """Or the probe would take another program's answer for this one's."""
    with contextlib.suppress(OSError), socket.create_connection((LOOPBACK, service["port"]), timeout=2):
        raise NodeError(f"another program listens on the service's port {service['port']}. Cancel its job first")


def await_ready(service: Json, address: str) -> None:
    """On loopback or the node's own `address`, since a server may listen on either alone."""
    answers = {}
    for __ in polls(service["patience"], PAUSE_SECONDS):
        answers = {host: _ask(service, host) for host in dict.fromkeys((LOOPBACK, address))}
        if None in answers.values():
            return
    target = f"port {service['port']}, path {service['path']}"
    raise NodeError(f"the service was not ready after {service['patience']:g}s ({target}: {answers[LOOPBACK]})")


def _ask(service: Json, host: str) -> str | None:
    """What is wrong, if anything."""
    body = service["post_data"]
    headers = {**({"Content-Type": "application/json"} if body else {}), **service["headers"]}
    with contextlib.closing(HTTPConnection(host, service["port"], timeout=service["timeout"])) as connection:
        try:
            connection.request("POST" if body else "GET", service["path"], body and body.encode(), headers)
            status = connection.getresponse().status
        except (OSError, HTTPException) as error:
            return getattr(error, "strerror", None) or type(error).__name__
    # SkyPilot follows a redirect, as from / to a page of docs.
    return None if status == 200 or 300 < status < 400 else f"status {status}"
