"""What a cloud's first-boot agent would write on a full node's disk."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from . import hardware
from .base import UBUNTU, MachineSpec

CLOUD_INIT_SEED = "var/lib/cloud/seed/nocloud"
NEW_USER_ID = 1001
IMAGE_RULES = """\
*filter
:INPUT ACCEPT [0:0]
:FORWARD ACCEPT [0:0]
:OUTPUT ACCEPT [0:0]
-A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT
-A INPUT -p icmp -j ACCEPT
-A INPUT -i lo -j ACCEPT
-A INPUT -p tcp -m state --state NEW -m tcp --dport 22 -j ACCEPT
-A INPUT -j REJECT --reject-with icmp-host-prohibited
-A FORWARD -j REJECT --reject-with icmp-host-prohibited
COMMIT
"""


def write(root: Path, image: Path, hostname: str, spec: MachineSpec, async_folder: Path) -> None:
    files = {
        "etc/hostname": f"{hostname}\n",
        "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {hostname}\n",
        "etc/machine-id": f"{os.urandom(16).hex()}\n",
        "etc/tmpfiles.d/ansible-async.conf": f"d {async_folder} 1777\n",
        f"{CLOUD_INIT_SEED}/meta-data": f"instance-id: {hostname}\n",
        f"{CLOUD_INIT_SEED}/user-data": "#cloud-config\n{}\n",
        **hardware.files(spec),
        **_account(image, spec.user),
    }
    if spec.mounted_folders:
        files["etc/fstab"] = "".join(f"tmpfs {folder} tmpfs mode=1777 0 0\n" for folder in spec.mounted_folders)
    if spec.image_firewall and spec.system == UBUNTU:
        files["etc/iptables/rules.v4"] = IMAGE_RULES
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755 if path.is_dir() or path.parent.name == "bin" else 0o644)
    _authorize(root, image, files.get("etc/passwd") or (image / "etc/passwd").read_text(), spec)
    host_key = root / "etc/ssh/ssh_host_ed25519_key"
    host_key.parent.mkdir(exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host_key], check=True)


def _authorize(root: Path, image: Path, passwd: str, spec: MachineSpec) -> None:
    """As cloud-init does: after any keys that the image has, in the user's own file."""
    __, __, uid, gid, __, home, __ = next(
        line for line in passwd.splitlines() if line.startswith(f"{spec.user}:")
    ).split(":")
    name = Path(home.lstrip("/"), ".ssh/authorized_keys")
    earlier = (image / name).read_text() if (image / name).exists() else ""
    (root / name).parent.mkdir(parents=True)
    (root / name).write_text(earlier + "".join(f"{key}\n" for key in spec.authorized_keys))
    in_image = image / name.parents[1]
    home_mode = in_image.stat().st_mode & 0o777 if in_image.exists() else 0o755
    for path, mode in ((name, 0o600), (name.parent, 0o700), (name.parents[1], home_mode)):
        os.chown(root / path, int(uid), int(gid))
        (root / path).chmod(mode)


def _account(image: Path, user: str) -> dict[str, str]:
    """The files that add a login user with sudo, unless the image has that user."""
    if f"\n{user}:" in "\n" + (image / "etc/passwd").read_text():
        return {}
    lines = {
        "etc/passwd": f"{user}:*:{NEW_USER_ID}:{NEW_USER_ID}::/home/{user}:/bin/bash\n",
        "etc/group": f"{user}:*:{NEW_USER_ID}:\n",
    }
    return {
        **{name: (image / name).read_text() + line for name, line in lines.items()},
        "etc/sudoers.d/login-user": f"#{NEW_USER_ID} ALL=(ALL) NOPASSWD: ALL\n",
    }
