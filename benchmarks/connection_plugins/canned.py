"""A connection that answers the node role at once, so that only the controller's own work is measured."""

from __future__ import annotations

import json
import zlib
from typing import Any

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: canned
short_description: For the benchmarks
description: Reaches no host.
extends_documentation_fragment: [connection_pipelining]
"""
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f bench"


def _answer(module: str, name: str) -> dict[str, Any]:
    address = "10.{}.{}.{}".format(*zlib.crc32(name.encode()).to_bytes(4, "big"))
    place = {"address": address, "interface": "eth0"}
    if module != "node_probe":
        return place | {"mesh_follows": False}
    return place | {
        **dict.fromkeys(("rules", "system", "mesh_state", "shared_folder")),
        "node_id": name,
        "hostname": name,
        "network": "auto",
        "is_public": False,
        "gpu_count": 8,
        "addresses": [address],
        "interfaces": ["eth0"],
        "fabric": [],
        "engines": [],
        "idle": {},
        "ssh_client": "203.0.113.7",
        "ssh_port": 22,
    }


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = "canned"
    has_pipelining = True

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        if in_data:
            call = json.loads(in_data.rstrip().rpartition(b"\n")[2])
            answer = _answer(call["module"].rpartition(".")[2], call["params"]["name"])
            return 0, f"gpufleet-answer:{json.dumps(answer)}\n".encode(), b""
        return 0, f"gpufleet-keys:\n{KEY}\n".encode(), b""

    def _do_nothing(self, *_: Any) -> None:
        pass

    _connect = put_file = fetch_file = close = _do_nothing
