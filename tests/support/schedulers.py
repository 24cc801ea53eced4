"""A real cron and a real user's systemd, in namespaces where this machine's own tables and units are out of sight."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from gpufleet_sandbox.janitor import remove_cgroup
from gpufleet_sandbox.nodes import full
from shell import eventually

START = """
set -e
mkdir -p /var/spool/cron /var/lib/systemd
for folder in /run /var/spool/cron /etc/cron.d /var/lib/systemd /etc/systemd/user /usr/lib/systemd/user-generators; do
  [ ! -d $folder ] || mount -t tmpfs none $folder
done
mount --bind /dev/null /etc/crontab
mount -t tmpfs none /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /var/spool/cron/crontabs /var/lib/systemd/linger /run/systemd/system /run/user/0
/usr/sbin/cron
exec /lib/systemd/systemd --user --unit=timers.target
"""


class Machine:
    def __init__(self, shell, pid):
        self._shell, self._enter = shell, ("nsenter", "--mount", "--pid", "--target", str(pid))
        # Without the sandbox's own crontab and systemctl, which refuse.
        self.environment = {"XDG_RUNTIME_DIR": "/run/user/0", "PATH": os.environ["PATH"]}

    def run(self, *command, ok=True, env=None):
        return self._shell.run(*self._enter, *command, ok=ok, env=self.environment | (env or {}))

    def schedule(self, *flags, ok=True, env=None, **variables):
        env = {"ANSIBLE_COLLECTIONS_PATH": str(Path(__file__).parents[2] / "collections"), **(env or {})}
        command = ("ansible-playbook", "gpufleet.cloud.schedule", "-e", json.dumps(variables))
        return self.run(*command, *flags, ok=ok, env=env)


@contextlib.contextmanager
def machine(shell):
    if reason := full.obstacle() or (not shutil.which("crontab") and "run 'make test-packages'"):
        pytest.skip(f"cron and systemd cannot run here: {reason}")
    cgroup = full.own_cgroup() / f"{shell.home.parent.name}-schedulers"
    cgroup.mkdir()
    in_cgroup = ("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup)
    unshare = ("unshare", "--mount", "--pid", "--cgroup", "--mount-proc", "--fork", "--kill-child")
    environment = {"PATH": os.defpath, "HOME": str(shell.home), "XDG_RUNTIME_DIR": "/run/user/0"}
    # systemd takes itself for the whole system's if it is process 1.
    with subprocess.Popen([*in_cgroup, *unshare, "sh", "-c", 'sh -c "$0" & wait', START], env=environment) as process:
        try:
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            eventually(
                lambda: Path(f"/proc/{children.read_text().strip()}/root/run/user/0/systemd/private").exists(), 30
            )
            yield Machine(shell, int(children.read_text()))
        finally:
            remove_cgroup(cgroup)
