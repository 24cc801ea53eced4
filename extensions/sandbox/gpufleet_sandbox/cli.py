"""The command line."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import threading

from . import sandbox
from .clouds import ALL_CLOUDS, DEFAULT_NAMES, NAMES
from .control import set_stock
from .nodes import full, image
from .nodes.base import SandboxError

SECONDS_TO_END = 10


def main() -> int:
    arguments = _parser().parse_args()
    try:
        return _prepare(arguments) if arguments.action == "prepare" else _run(arguments)
    except SandboxError as error:
        print(f"sandbox: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sandbox", description="Emulated GPU clouds on loopback, with real SSH nodes."
    )
    actions = parser.add_subparsers(dest="action", required=True)
    prepare = actions.add_parser("prepare", help="build the images of full nodes, or say why they cannot run here")
    prepare.add_argument("--with-torch", action="store_true", help="also install PyTorch, at /srv/torch on every node")
    run = actions.add_parser("run", help="run a command against the emulated clouds, then remove everything")
    run.add_argument("--nodes", choices=("auto", "full", "light", "records"), default="auto")
    run.add_argument(
        "--clouds",
        type=_clouds,
        default=DEFAULT_NAMES,
        metavar="A,B",
        help=f"the clouds to emulate, or all (default {','.join(DEFAULT_NAMES)}); atlas is FluidStack's other API",
    )
    run.add_argument("--boot-seconds", type=float, default=2, help="how long a new node stays pending (default 2)")
    run.add_argument("--real-size", action="store_true", help="serve catalogues as large as the real ones")
    run.add_argument("--new-account", action="store_true", help="no GPU quota on GCP, OCI and AWS, and no Billing API")
    run.add_argument("--buckets", action="store_true", help="start an S3 server that the nodes can reach")
    run.add_argument("--containers", action="store_true", help="let full nodes run containers, and start a registry")
    run.add_argument(
        "--stock",
        type=_stock,
        action="append",
        default=[],
        metavar="CLOUD/REGION/GPU=N",
        help="leave only N GPUs of that type there",
    )
    run.add_argument("command", nargs="+", metavar="COMMAND", help="put -- before it")
    return parser


def _clouds(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    if names == ("all",):
        return ALL_CLOUDS
    if not set(names) <= set(NAMES):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(NAMES)}, or all")
    return names


def _stock(text: str) -> tuple[str, int]:
    pool, __, gpus = text.partition("=")
    if not gpus.isdecimal():
        raise argparse.ArgumentTypeError("expected something like fluidstack/CANADA/H100_SXM5_80GB=16")
    return pool, int(gpus)


def _prepare(arguments: argparse.Namespace) -> int:
    if not full.obstacle():
        image.ensure(image.buildable())
    with sandbox.start("full", names=()):
        if arguments.with_torch:
            image.ensure_torch()
    return 0


def _run(arguments: argparse.Namespace) -> int:
    extras = {"buckets": arguments.buckets, "containers": arguments.containers}
    with sandbox.start(arguments.nodes, names=arguments.clouds, **extras) as running:
        for cloud in running.clouds.values():
            cloud.boot_seconds = arguments.boot_seconds
            if arguments.real_size:
                cloud.use_real_size()
            if arguments.new_account:
                cloud.become_new_account()
        for pool, gpus in arguments.stock:
            set_stock(running.clouds, pool, gpus)
        try:
            command = subprocess.Popen(arguments.command, env=running.environment)
        except OSError as error:
            raise SandboxError(f"cannot run {arguments.command[0]}: {error.strerror}") from error
        _pass_signals_on(command)
        status = command.wait()
    return status if status >= 0 else 128 - status


def _pass_signals_on(command: subprocess.Popen[bytes]) -> None:
    def pass_on(number: int, __: object) -> None:
        if number == signal.SIGINT and _is_in_foreground():
            return  # The terminal has sent Ctrl-C to the command as well.
        command.send_signal(number)
        # An interactive shell ignores these signals.
        last_resort = threading.Timer(SECONDS_TO_END, command.kill)
        last_resort.daemon = True
        last_resort.start()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, pass_on)


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
