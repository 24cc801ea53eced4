"""A small all-reduce over the cluster. Every node starts its part before any waits, whatever `forks` is."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...base.values import Json
from ..ray import VENV
from ..system.machine import NodeError, attempt, polls, read

# Finding the package is quick, where importing it takes seconds.
FIND_TORCH = "import importlib.util, sys; print('torch:', sys.executable, importlib.util.find_spec('torch').origin)"
RANK = """\
import datetime, os, signal, torch, torch.distributed as distributed
seconds, backend = int(os.environ["SECONDS_LEFT"]), os.environ["BACKEND"]
signal.alarm(seconds)
device = f"cuda:{os.environ['LOCAL_RANK']}" if backend == "nccl" else "cpu"
if backend == "nccl":
    torch.cuda.set_device(device)
values = torch.ones(1 << 20, device=device) * (int(os.environ["RANK"]) + 1)
print("stage: ready", flush=True)
distributed.init_process_group(backend, timeout=datetime.timedelta(seconds=seconds))
distributed.all_reduce(values)
ranks = distributed.get_world_size()
if not (values == ranks * (ranks + 1) // 2).all():
    raise AssertionError("the sum is wrong")
print("stage: summed", flush=True)
os._exit(0)
"""


def find_torch(python: str | None) -> Json | None:
    """In the Python given, or else in the login shell's, Ray's or the usual conda's."""
    for candidate in [python] if python else ["python3", f"{VENV}/bin/python", "/opt/conda/bin/python"]:
        command = shlex.join([os.path.expanduser(candidate), "-c", FIND_TORCH])
        if found := re.search(r"(?m)^torch: (/.+?) (/.+)$", attempt("bash", "-lc", command).stdout):
            version = read(Path(found[2]).with_name("version.py")) or ""
            return {"python": found[1], "has_cuda": bool(re.search(r"(?m)^cuda\b.*= *['\"]", version))}
    return None


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def start(part: Mapping[str, Any], timeout: int) -> str:
    """Returns the folder in which each rank leaves its output, and at the end its exit status."""
    folder = tempfile.mkdtemp(prefix="gpufleet-health-")
    shared = {
        "MASTER_ADDR": part["master_address"],
        "MASTER_PORT": part["master_port"],
        "WORLD_SIZE": part["world_size"],
        "BACKEND": part["backend"],
        "SECONDS_LEFT": timeout,
        "OMP_NUM_THREADS": 1,
    }
    if part["interface"]:
        # Without the = sign, NCCL takes the name as a prefix.
        shared |= {"GLOO_SOCKET_IFNAME": part["interface"], "NCCL_SOCKET_IFNAME": f"={part['interface']}"}
    for local_rank in range(part["ranks"]):
        variables = {**shared, "RANK": part["first_rank"] + local_rank, "LOCAL_RANK": local_rank}
        with open(f"{folder}/{local_rank}.log", "w") as log:
            subprocess.Popen(
                # A login shell, since images set NCCL's variables and library paths in the profile.
                ["bash", "-lc", '"$0" -c "$1"; echo "status: $?"', part["python"], RANK],
                env={**os.environ, **{name: str(value) for name, value in variables.items()}},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
            )
    return folder


def collect(folder: str, timeout: int) -> Json:
    """`is_own_fault` says that a rank failed before it needed any other."""
    logs: list[str] = []
    for __ in polls(timeout):
        logs = [read(path) or "" for path in sorted(Path(folder).glob("*.log"))]
        if all(re.search(r"(?m)^status: \d+$", log) for log in logs):
            break
    if not logs:
        raise NodeError(f"the all-reduce's folder {folder} is gone.")
    shutil.rmtree(folder)
    failed = sorted((log for log in logs if "stage: summed" not in log), key=lambda log: "stage: ready" in log)
    if not failed:
        return {"error": None, "is_own_fault": False}
    errors = re.findall(r"(?m)^.*(?:Error|Exception)\b.*$", failed[0])
    error = errors[-1] if errors else f"no result within {timeout}s"
    return {"error": error, "is_own_fault": "stage: ready" not in failed[0]}
