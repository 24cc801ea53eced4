"""The mesh's interface: its key, its service and its peers."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..system import packages, services, stored
from ..system.machine import MANAGED, Machine, NodeError, attempt, read, run
from .mesh import INTERFACE

SERVICE = "gpufleet-mesh"
UNIT_FILE = Path(f"/etc/systemd/system/{SERVICE}.service")
# Where AppArmor lets wg read.
KEY = Path(f"/etc/wireguard/{INTERFACE}.key")
CONFIG = Path(f"/etc/wireguard/{INTERFACE}.conf")
UNIT = """\
[Unit]
Description=gpufleet.cloud mesh
# A node made from this one's disk image must not pose as it.
ConditionHost={machine_id}
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
{start}
ExecStartPost=wg setconf {interface} {config}
ExecStartPost=ip address add {address} dev {interface}
ExecStartPost=ip link set {interface} mtu {mtu} up
ExecStopPost=-ip link delete {interface}
Restart=on-failure
RestartSec=3
TimeoutStartSec=30

[Install]
WantedBy=multi-user.target
"""
IN_KERNEL = f"Type=oneshot\nRemainAfterExit=yes\nExecStart=ip link add {INTERFACE} type wireguard"
# It forks once the interface and its control socket are there.
IN_USER_SPACE = f"Type=forking\nExecStart={{program}} {INTERFACE}"
# Keeps a NAT's mapping alive.
KEEPALIVE_SECONDS = 25


@dataclass(frozen=True)
class Peer:
    public_key: str
    endpoint: str
    address: str


@dataclass(frozen=True)
class Link:
    address: str  # With its prefix length.
    port: int
    mtu: int
    peers: Sequence[Peer]


def kernel_has_it() -> bool:
    return Path("/sys/module/wireguard").exists() or not attempt("modprobe", "--dry-run", "wireguard").returncode


def user_space_program() -> str | None:
    # Some distributions call it wireguard.
    return shutil.which("wireguard-go") or shutil.which("wireguard")


def install(machine: Machine, lock_timeout: float) -> None:
    missing = [] if shutil.which("wg") else ["wireguard-tools"]
    if not kernel_has_it():
        if not Path("/dev/net/tun").exists():
            raise NodeError("its kernel has no WireGuard, and there is no /dev/net/tun for wireguard-go.")
        missing += [] if user_space_program() else ["wireguard-go"]
    if missing:
        packages.install(machine, " ".join(missing), lock_timeout)


def public_key(machine: Machine, *, renew: bool) -> str | None:
    """The private half is made here and stays here. None if check mode would have to make it."""
    if renew or not KEY.exists() or not shutil.which("wg"):
        if machine.check_mode:
            machine.change(f"write {KEY}")
            return None
        machine.write(KEY, run("wg", "genkey"), 0o600)
    return run("wg", "pubkey", input=read(KEY)).strip()


def config_text(private_key: str, link: Link) -> str:
    peers = (
        f"\n[Peer]\nPublicKey = {peer.public_key}\nEndpoint = {peer.endpoint}:{link.port}\n"
        f"AllowedIPs = {peer.address}/32\nPersistentKeepalive = {KEEPALIVE_SECONDS}\n"
        for peer in link.peers
    )
    return f"# {MANAGED}\n[Interface]\nPrivateKey = {private_key}\nListenPort = {link.port}\n{''.join(peers)}"


def unit_text(link: Link, program: str | None) -> str:
    """`program` is wireguard-go's path, or None for the kernel."""
    return UNIT.format(
        start=IN_USER_SPACE.format(program=program) if program else IN_KERNEL,
        machine_id=(read(stored.MACHINE_ID) or "").strip(),
        interface=INTERFACE,
        config=CONFIG,
        address=link.address,
        mtu=link.mtu,
    )


def bring_up(machine: Machine, link: Link, applied: dict[str, str]) -> dict[str, str]:
    """`applied` is what the last call returned. A change of peers alone leaves the other peers' traffic flowing."""
    config = config_text((read(KEY) or "").strip(), link)
    unit = unit_text(link, None if kernel_has_it() else user_space_program() or "wireguard-go")
    wanted = {"unit": stored.digest(unit, link.port), "config": stored.digest(config)}
    machine.write(CONFIG, config, 0o600)
    machine.install_service(SERVICE, unit)
    has_address = link.address in attempt("ip", "-brief", "address", "show", "up", "dev", INTERFACE).stdout.split()
    if applied.get("unit") != wanted["unit"] or not (has_address and services.is_active(SERVICE)):
        if machine.change("start the mesh") and attempt("systemctl", "restart", SERVICE).returncode:
            raise services.start_failure("The mesh", SERVICE)
    elif (applied != wanted or _live("allowed-ips") != _allowed_ips(link)) and machine.change("update the peers"):
        run("wg", "syncconf", INTERFACE, str(CONFIG))
    return wanted


def take_down(machine: Machine) -> None:
    if UNIT_FILE.exists() and machine.change("stop the mesh"):
        run("systemctl", "disable", "--now", SERVICE)
    for path in (CONFIG, KEY, UNIT_FILE):
        if path.exists() and machine.change(f"remove {path}"):
            path.unlink()


def keys_with_a_handshake() -> set[str]:
    return {key for key, moment in _live("latest-handshakes").items() if moment != "0"}


def _allowed_ips(link: Link) -> dict[str, str]:
    return {peer.public_key: f"{peer.address}/32" for peer in link.peers}


def _live(field: str) -> dict[str, str]:
    """One field of each peer, by public key."""
    lines = attempt("wg", "show", INTERFACE, field).stdout.splitlines()
    return dict(line.split("\t", 1) for line in lines if "\t" in line)
