"""The idle probe: notes when this node was last in use. It is copied to the node and runs there as a script."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

RECORD = Path("/run/gpufleet-idle/activity.json")
RECORD_FORMAT = 1
STALE_SECONDS = 120
CLOSE_LOOK_SECONDS = 0.4
JOB_FOLDERS = (
    "/home/*/.gpufleet/jobs/*",
    "/root/.gpufleet/jobs/*",
)  # One for each node id.
# Marks a bucket whose upload a job gave up waiting for.
PENDING_UPLOADS = ("/home/*/.gpufleet/buckets/*/pending", "/root/.gpufleet/buckets/*/pending")
NO_GPU_STATUSES = (6, 9)  # nvidia-smi found no device, or no driver.
LIBRARY_MISMATCH = 18
LEAST_CONTEXT_MIB = 64  # A GPU at rest shows a few MiB, and the smallest CUDA program a few hundred.
_NVIDIA_DAEMON = re.compile(r"nvidia-|nv-|dcgm")
_OTHER_ACCELERATOR = re.compile(r"/dev/(accel\d+|vfio/\d+)")
# Ray names a worker after its task or actor. These are the ones that stay when all work is done.
_RAY_AT_REST = re.compile(r"ray::(IDLE|DashboardAgent|RuntimeEnvAgent|_StatsActor|_?Autoscaling|ActorLocationTracker)")
_SSH_CONNECTION = re.compile(r"sshd(-session)?: [^\s\[]+")
# Ansible wraps each command in /bin/sh -c. With pipelining, what remains may be a bare Python.
_ANSIBLE = re.compile(r"^(\S+ -c )?/bin/sh -c |AnsiballZ_|BECOME-SUCCESS-|ansible-tmp-|^/\S*python[\d.]*$")
# A login's processes keep its control group, in tmux and under nohup too. Containers get one of their own.
_STARTED_BY_A_PERSON = re.compile(r"/(user\.slice|sshd?\.service|sshd?@|docker[-/]|libpod-)")
_RAY_DAEMON = re.compile(r"^ray::|^ray-dashboard|/ray/(core|dashboard|autoscaler|_private|util/client)/")
# A second's worth that is work: a fifth of a core, and a slow download. An open editor or htop stays below.
BUSY_RATES = {"cpu": 0.2, "disk": 50_000, "network": 100_000}


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    command: str


def uptime() -> float:
    """A clock that nobody sets, and that runs on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def processes() -> Iterator[Process]:
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if command := (folder / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace").strip():
                name, __, rest = (folder / "stat").read_text(errors="replace").partition("(")[2].rpartition(")")
                yield Process(int(folder.name), int(rest.split()[1]), name, command)


def work_among(running: Sequence[Process]) -> set[str]:
    found = set()
    for process in running:
        if process.name == "gpufleet-job":
            found.add("job")
        elif process.command.startswith("ray::") and not _RAY_AT_REST.match(process.command):
            found.add("ray")
        elif process.command.startswith("slurmstepd: [") or process.name in ("srun", "salloc"):
            found.add("slurm")
    return found


def is_gpu_in_use() -> bool:
    """True also when the driver gives no answer."""
    for query in ("--query-compute-apps=pid", "--query-gpu=utilization.gpu,memory.used"):
        command = ["nvidia-smi", query, "--format=csv,noheader,nounits"]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30, check=False)
        except FileNotFoundError:
            return False
        except subprocess.TimeoutExpired:
            return True
        if done.returncode == LIBRARY_MISMATCH:
            return _is_gpu_open()
        if done.returncode:
            return done.returncode not in NO_GPU_STATUSES
        if any(map(shows_work, done.stdout.splitlines())):
            return True
    return False


def shows_work(row: str) -> bool:
    """A process id, or load with memory in use. Waking a GPU up, as this very look may do, reads as load with none."""
    number, __, memory = (cell.strip() for cell in row.partition(","))
    return bool(re.match("[1-9]", number)) and not (memory.isdecimal() and int(memory) < LEAST_CONTEXT_MIB)


def _is_gpu_open() -> bool:
    """A job outlives an upgrade that breaks nvidia-smi, and it still has the device open."""
    users = (process for process in processes() if not _NVIDIA_DAEMON.match(process.name))
    return any(re.fullmatch(r"/dev/nvidia\d+", file) for process in users for file in _open_files(process.pid))


def _is_other_accelerator_in_use(running: Sequence[Process]) -> bool:
    """AMD's driver lists its users, and a TPU is open only in the process that computes on it."""
    if glob.glob("/sys/class/kfd/kfd/proc/*"):
        return True
    has_tpu = any(map(_OTHER_ACCELERATOR.fullmatch, glob.glob("/dev/accel*") + glob.glob("/dev/vfio/*")))
    return has_tpu and any(_OTHER_ACCELERATOR.fullmatch(file) for one in running for file in _open_files(one.pid))


def _open_files(pid: int) -> Iterator[str]:
    for link in glob.glob(f"/proc/{pid}/fd/*"):
        with contextlib.suppress(OSError):
            yield os.readlink(link)


def _carries_a_tunnel(connections: set[int]) -> bool:
    """An sshd that has a second TCP connection is forwarding it."""
    established = _established_sockets() if connections else set()
    return any(len(established.intersection(_open_files(pid))) > 1 for pid in connections)


def _established_sockets() -> set[str]:
    established = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError):
            rows = map(str.split, Path(table).read_text().splitlines()[1:])
            established |= {f"socket:[{row[9]}]" for row in rows if row[3] == "01"}
    return established


def job_stamps() -> dict[str, int]:
    stamps = {}
    for folder in (folder for pattern in JOB_FOLDERS for folder in glob.glob(pattern)):
        with contextlib.suppress(OSError):
            stamps[folder] = os.stat(folder).st_mtime_ns
    return stamps


def has_unsent_writes() -> bool:
    for mark in (path for pattern in PENDING_UPLOADS for path in glob.glob(pattern)):
        for metadata in Path(mark).with_name("cache").glob("vfsMeta/**/*"):
            with contextlib.suppress(OSError, ValueError):
                if json.loads(metadata.read_bytes()).get("Dirty"):
                    return True
    return False


def unattended(running: Sequence[Process]) -> list[Process]:
    """What people have left running. What is still attached to sshd is a login or Ansible, and is judged as that."""
    by_pid = {process.pid: process for process in running}

    def is_attached(process: Process | None) -> bool:
        return process is not None and (process.name.startswith("sshd") or is_attached(by_pid.get(process.parent)))

    def is_a_persons(process: Process) -> bool:
        with contextlib.suppress(OSError):
            return bool(_STARTED_BY_A_PERSON.search(Path(f"/proc/{process.pid}/cgroup").read_text()))
        return False

    return [
        one for one in running if not _RAY_DAEMON.search(one.command) and is_a_persons(one) and not is_attached(one)
    ]


def _usage(pid: int) -> dict[str, float]:
    """Since it started, and with the children that it has waited for: a loop of short commands adds up."""
    usage = {"cpu": 0.0, "disk": 0.0}
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        usage["cpu"] = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        counters = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
        usage["disk"] = int(counters["read_bytes"]) + int(counters["wchar"])
    return usage


def _network_bytes() -> int:
    rows = (line.replace(":", " ").split() for line in Path("/proc/net/dev").read_text().splitlines()[2:])
    return sum(int(row[1]) + int(row[9]) for row in rows if row[0] != "lo")


class Load:
    """The use that unattended processes make of the node, from one look to the next."""

    def __init__(self) -> None:
        self._looked_at = uptime()
        self._usage: dict[int, dict[str, float]] | None = None
        self._network_bytes = 0
        self._was_high: set[str] = set()

    def sustained(self, running: Sequence[Process]) -> set[str]:
        """What has been high for two intervals in a row."""
        earlier, self._usage = self._usage, {process.pid: _usage(process.pid) for process in unattended(running)}
        then, self._looked_at = self._looked_at, uptime()
        earlier_bytes, self._network_bytes = self._network_bytes, _network_bytes()
        if earlier is None:
            return set()
        used = {
            kind: sum(max(0, usage[kind] - earlier.get(pid, {}).get(kind, 0)) for pid, usage in self._usage.items())
            for kind in ("cpu", "disk")
        }
        # Linux counts no bytes by process. So the node's count, while one of these has a connection.
        established = _established_sockets() if self._usage else set()
        is_connected = any(established.intersection(_open_files(pid)) for pid in self._usage)
        used["network"] = self._network_bytes - earlier_bytes if is_connected else 0
        was_high, seconds = self._was_high, self._looked_at - then
        self._was_high = {kind for kind, rate in BUSY_RATES.items() if used[kind] > rate * seconds}
        return was_high & self._was_high


class Watcher:
    def __init__(self) -> None:
        self._ssh_commands: set[int] = set()
        self._job_stamps = job_stamps()
        self._load = Load()

    def look(self) -> list[str]:
        """What the node is busy with: some of cpu, disk, gpu, job, network, ray, slurm, ssh and upload."""
        running = list(processes())
        found = work_among(running) | self._load.sustained(running)
        if is_gpu_in_use() or _is_other_accelerator_in_use(running):
            found.add("gpu")
        if self.sees_a_person(running):
            found.add("ssh")
        if has_unsent_writes():
            found.add("upload")
        # A short job can come and go between two looks, but it leaves its folder.
        earlier, self._job_stamps = self._job_stamps, job_stamps()
        if earlier != self._job_stamps:
            found.add("job")
        return sorted(found)

    def sees_a_person(self, running: Sequence[Process]) -> bool:
        connections = {process.pid for process in running if _SSH_CONNECTION.fullmatch(process.command)}
        sessions = [process for process in running if process.parent in connections]
        has_login_shell = any(session.command.startswith("-") for session in sessions)
        # A command must last two looks, because Ansible's file transfers and raw commands carry no sign of it.
        earlier = self._ssh_commands
        self._ssh_commands = {session.pid for session in sessions if not _ANSIBLE.search(session.command)}
        return has_login_shell or bool(earlier & self._ssh_commands) or _carries_a_tunnel(connections)


def look_closely() -> list[str]:
    """For a verdict that cannot wait for the probe's next look. Load takes three looks to show."""
    load = Load()
    for __ in range(2):
        load.sustained(list(processes()))
        time.sleep(CLOSE_LOOK_SECONDS)
    return sorted({*load.sustained(list(processes())), *Watcher().look()})


def watch(interval: float) -> None:
    watcher = Watcher()
    # Nothing is known of the time before the probe started, or of a gap in its looks. So both count as activity.
    looked_at = active_at = uptime()
    while True:
        busy_with, now = watcher.look(), uptime()
        if busy_with or now - looked_at > STALE_SECONDS:
            active_at = now
        looked_at = now
        record = {"format": RECORD_FORMAT, "looked_at": looked_at, "active_at": active_at, "busy_with": busy_with}
        draft = RECORD.with_suffix(".draft")
        draft.write_text(json.dumps(record))
        draft.replace(RECORD)
        time.sleep(interval)


if __name__ == "__main__":
    watch(float(sys.argv[1]))
