"""What a job's container gets of its node: the network, the GPUs and fabric, and the job's folders."""

from __future__ import annotations

import glob
import os
import re
import resource
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..system.machine import NodeError, attempt
from .engine import Engine

DEVICES = ("/dev/infiniband/*", "/dev/kfd", "/dev/dri/*", "/dev/accel*", "/dev/vfio/*", "/dev/fuse", "/dev/gdrdrv")
NVIDIA_DEVICES = ("/dev/nvidia*", "/dev/nvidia-caps/*", "/dev/nvidia-caps-imex-channels/*")
NCCL_SETTINGS = "/etc/nccl.conf"
# CUDA's images have this folder in their library path.
DRIVER_FOLDER = "/usr/local/nvidia/lib64"
_DRIVER_LIBRARY = re.compile(
    r"(?m)^\s*(lib(?:cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so\.\S+) .*64.* => (\S+)$"
)


def inside(path: str, home: str) -> str:
    """Where a path of the job lies in a container with that home."""
    is_at_home = path == "~" or not path.startswith("/")
    return os.path.normpath(os.path.join(home, re.sub("^~/*", "", path)) if is_at_home else path)


def of_node(engine: Engine, library_path: str) -> list[str]:
    """The host's IPC namespace brings its /dev/shm, which is half of the memory."""
    options = ["--network=host", "--ipc=host", "--uts=host", "--user=0", "--security-opt=label=disable"]
    options += [f"--device={path}" for path in _devices(DEVICES)]
    if engine.is_docker or engine.sudo or os.geteuid() == 0:
        options += ["--cap-add=IPC_LOCK", *_limits()]
    if not engine.is_docker:
        options += ["--pids-limit=0", "--no-hosts", _bind("/etc/hosts", "/etc/hosts", ":ro")]
    if os.path.exists(NCCL_SETTINGS):
        options.append(_bind(NCCL_SETTINGS, NCCL_SETTINGS, ":ro"))
    return options + (_nvidia(engine, library_path) if shutil.which("nvidia-smi") else [])


def binds(pairs: Iterable[tuple[Path, str]]) -> list[str]:
    """Of sources on the node and targets. The last for a target holds, and parents come first."""
    sources = {target: os.path.realpath(source) for source, target in pairs if source.exists()}
    return [_bind(sources[target], target) for target in sorted(sources)]


def _bind(source: str, target: str, mode: str = "") -> str:
    if ":" in source + target:
        raise NodeError(f"a container cannot be given {target}, since its path has a colon")
    return f"--volume={source}:{target}{mode}"


def _devices(patterns: Iterable[str]) -> list[str]:
    return [path for pattern in patterns for path in sorted(glob.glob(pattern)) if Path(path).is_char_device()]


def _limits() -> list[str]:
    """As high as this login's, which the engine is sure to be allowed."""
    limits = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC, "memlock": resource.RLIMIT_MEMLOCK}
    return [f"--ulimit={name}={resource.getrlimit(kind)[0]}" for name, kind in limits.items()]


def _nvidia(engine: Engine, library_path: str) -> list[str]:
    # Also beside the toolkit: systemd takes back, when it reloads, the devices that only a hook has granted.
    devices = [f"--device={path}" for path in _devices(NVIDIA_DEVICES)]
    if engine.is_docker and shutil.which("nvidia-container-runtime-hook"):
        return ["--gpus=all", *devices]
    if not engine.is_docker and (glob.glob("/etc/cdi/nvidia*") or glob.glob("/var/run/cdi/nvidia*")):
        return ["--device=nvidia.com/gpu=all"]
    # Without NVIDIA's container toolkit, do what it does. CUDA makes this device only when it is first used.
    if not os.path.exists("/dev/nvidia-uvm") and not attempt("nvidia-modprobe", "-u", "-c=0").returncode:
        devices = [f"--device={path}" for path in _devices(NVIDIA_DEVICES)]
    libraries = dict(_DRIVER_LIBRARY.findall(attempt("ldconfig", "-p").stdout))
    return [
        *devices,
        *(_bind(os.path.realpath(path), f"{DRIVER_FOLDER}/{name}", ":ro") for name, path in libraries.items()),
        _bind(str(shutil.which("nvidia-smi")), "/usr/bin/nvidia-smi", ":ro"),
        f"--env=LD_LIBRARY_PATH={':'.join(filter(None, (library_path, DRIVER_FOLDER)))}",
    ]
