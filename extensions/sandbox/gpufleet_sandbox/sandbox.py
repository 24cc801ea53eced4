"""One running sandbox: the emulators, their nodes and the environment that points at them."""

from __future__ import annotations

import contextlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import environment, object_store, registry
from .clouds import DEFAULT_NAMES, emulator_class, start_emulator
from .clouds.base import Emulator
from .control import Control
from .janitor import Janitor
from .nodes import full
from .nodes.base import Nodes, SandboxError


@dataclass(frozen=True)
class Sandbox:
    folder: Path
    nodes: Nodes
    clouds: dict[str, Emulator]
    environment: dict[str, str]


@contextlib.contextmanager
def start(
    kind: str,
    now: Callable[[], float] = time.time,
    names: Sequence[str] = DEFAULT_NAMES,
    *,
    buckets: bool = False,
    containers: bool = False,
) -> Iterator[Sandbox]:
    if {"atlas", "fluidstack"} <= set(names):
        raise SandboxError("atlas and fluidstack are two APIs of one cloud: choose one")
    if not shutil.which("ssh-keygen"):
        raise SandboxError("an OpenSSH client is needed (ssh, ssh-keygen, ssh-agent)")
    with contextlib.ExitStack() as stack:
        janitor = stack.enter_context(contextlib.closing(Janitor()))
        # Not $TMPDIR: sockets live below this folder, and their paths must be short.
        folder = Path(tempfile.mkdtemp(prefix="gpufleet-", dir="/tmp"))
        janitor.watch("folder", folder)
        systems = {system for name in names for system in emulator_class(name).systems}
        nodes = stack.enter_context(contextlib.closing(_nodes(kind, folder, janitor, systems, containers)))
        clouds: dict[str, Emulator] = {}
        for name in names:
            clouds[name] = stack.enter_context(contextlib.closing(start_emulator(name, nodes, now)))
        control = stack.enter_context(contextlib.closing(Control(clouds)))
        variables = environment.build(folder, clouds.values(), dead_end=control.url)
        variables["GPUFLEET_SANDBOX_URL"] = control.url
        environment.connect_nodes(nodes, variables)
        if buckets:
            variables |= stack.enter_context(object_store.serve(folder, nodes, variables))
        stack.callback(stack.enter_context(environment.start_agent(folder, variables)).terminate)
        if containers and nodes.kind == "full":
            registry.start(variables)
        yield Sandbox(folder, nodes, clouds, variables)


def _nodes(kind: str, folder: Path, janitor: Janitor, systems: Collection[str], containers: bool) -> Nodes:
    if kind == "records":
        return Nodes()
    if kind != "light":
        try:
            return full.FullNodes(folder, janitor, systems, containers)
        except SandboxError as error:
            if kind == "full":
                raise
            print(f"sandbox: using light nodes (SSH and jobs only), because {error}", file=sys.stderr)
    from .nodes.light import LightNodes

    return LightNodes(folder)
