"""Asking the cloud what has become of a node that does not answer.

The read runs in a process of its own, as a module's would: that gives it the task's environment and a hard time limit.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from ...module_utils.base.clock import Clock
from ...module_utils.base.errors import printable
from ...module_utils.entry import registry
from ...module_utils.reconciler.listing import list_clusters
from .. import own_process

READ_SECONDS = 30
MAY_YET_ANSWER = ("running", "pending", "unknown")
GONE = "the cloud no longer lists it"


def fate(host: Mapping[str, Any], connection: Mapping[str, Any], environment: Mapping[str, str]) -> str | None:
    """Why the node will never answer. None if it may, or if the cloud cannot be read."""
    question = {
        "options": {**connection, "clouds": [host["gpufleet_cloud"]]},
        "cluster": host["gpufleet_cluster"],
        "node_id": host["gpufleet_id"],
    }
    with contextlib.suppress(subprocess.SubprocessError):
        done = subprocess.run(
            own_process.command(__name__),
            input=json.dumps(question, default=str),
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=READ_SECONDS,
            check=True,
        )
        return done.stdout.strip() or None
    return None


def _read(options: Mapping[str, Any], cluster: str, node_id: str) -> str:
    clock = Clock()
    drivers = registry.connect(options, clock, cluster)
    # Twice, since one listing can lag behind another.
    for pause in (0, 2):
        clock.sleep(pause)
        nodes = [node for found in list_clusters(drivers, cluster, with_accounts=False) for node in found["nodes"]]
        if node := next((node for node in nodes if node["id"] == node_id), None):
            detail = printable(node["reason"] or node["cloud_state"])
            return "" if node["state"] in MAY_YET_ANSWER else f"the cloud shows it as {node['state']} ({detail})"
    return GONE


def main() -> None:
    print(_read(**json.load(sys.stdin)))
