"""A real S3 server, MinIO, on loopback."""

from __future__ import annotations

import contextlib
import secrets
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path

from .nodes import building
from .nodes.base import Nodes, SandboxError

START_SECONDS = 60


def program() -> Path:
    if found := shutil.which("minio"):
        return Path(found)
    if not building.has_micromamba():
        raise SandboxError("buckets need minio on PATH, or micromamba to install it")
    # Not beside the node images: light nodes need no root.
    folder = Path.home() / ".cache/gpufleet-sandbox/minio"
    return building.once(folder, lambda draft: building.conda_environment(draft, "minio-server")) / "bin/minio"


@contextlib.contextmanager
def serve(folder: Path, nodes: Nodes, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Gives the variables with which S3's own tools would find it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    # Beside the AWS emulator, one key serves both, as in a real account.
    key = environment.get("AWS_ACCESS_KEY_ID") or secrets.token_hex(8)
    secret = environment.get("AWS_SECRET_ACCESS_KEY") or secrets.token_hex(16)
    settings = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [str(program()), "server", "--quiet", f"--address=127.0.0.1:{port}", str(folder / "buckets")]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, env={**environment, **settings}, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    ) as server:
        try:
            _await_health(url, server)
            nodes.shared_ports.append(port)
            yield {"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
        finally:
            server.kill()


def _await_health(url: str, server: subprocess.Popen[bytes]) -> None:
    direct, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), direct.open(f"{url}/minio/health/cluster", timeout=5):
            return
        time.sleep(0.1)
    raise SandboxError("the S3 server did not start")
