import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from shell import ROOT, need_full_nodes

SANDBOX = [sys.executable, str(ROOT / "extensions/sandbox"), "run"]
KINDS = ["light", pytest.param("full", marks=pytest.mark.full_nodes)]


def run(*command, **options):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("kind", [pytest.param("full", marks=[pytest.mark.full_nodes, pytest.mark.long]), "light"])
def test_the_demo_from_a_clone_of_any_name(kind, tmp_path):
    if kind == "full":
        need_full_nodes()
    clone = tmp_path / "my clone"
    clone.mkdir()
    run("sh", "-c", 'git ls-files -co --exclude-standard | tar -c -T - | tar -x -C "$0"', clone, cwd=ROOT)
    # The virtual environment is this one: making another would need an index.
    ready = ["--assume-old=.venv/.demo", "--assume-old=system-packages", f"VENV={sys.prefix}"]
    done = run("make", "--no-print-directory", "demo", f"NODES={kind}", *ready, cwd=clone)
    output = done.stdout + done.stderr
    assert done.returncode == 0, output
    work = "Ray task on" if kind == "full" else "of 3, head at"
    # The workers are ordered side by side, so either may get the last GPUs.
    assert re.search("remove demo-head, demo-worker-[12] on fluidstack", output), output
    story = ["emulated", "$18.32/h", "out of stock", "remove demo-head, demo-worker-"]
    story += ["demo is up on hyperbolic", "|--demo-worker-2", work, "demo is gone", "0 machines are billing"]
    assert [line for line in story if line not in output] == [], output
    assert sorted(story, key=output.index) == story
    assert output.count(work) == 3
    assert ("gang job runs in its place" in output) is (kind == "light")
    assert len(output.splitlines()) <= 60


def test_a_new_account_of_the_real_size_ends_by_naming_the_quota():
    flags = ["--nodes=records", "--clouds=gcp,oci", "--real-size", "--new-account"]
    up = ["ansible-playbook", "gpufleet.cloud.up", "-e", "cluster_name=a cluster_accelerators=H100:8"]
    done = run(*SANDBOX, *flags, "--", *up, cwd=ROOT)
    assert done.returncode == 2
    for name in ("GPUS_ALL_REGIONS", "NVIDIA_H100", "gpu-h100-count", "nothing is left billing"):
        assert name in done.stdout


def test_real_credentials_stay_outside_and_the_exit_status_comes_through(tmp_path):
    (tmp_path / ".hyperbolic").mkdir()
    (tmp_path / ".hyperbolic/api_key").write_text("precious")
    names = ["HYPERBOLIC_API_TOKEN", "GPUFLEET_FLUIDSTACK_API_KEY", "FLUIDSTACK_API_KEY", "OCI_CLI_USER", "HTTPS_PROXY"]
    outside = {**os.environ, "HOME": str(tmp_path), **dict.fromkeys(names, "precious")}
    done = run(*SANDBOX, "--nodes=records", "--", "sh", "-c", "env; cat ~/.hyperbolic/api_key; exit 7", env=outside)
    assert (done.returncode, "precious" in done.stdout) == (7, False)
    assert "GPUFLEET_HYPERBOLIC_ENDPOINT=http://127.0.0.1:" in done.stdout


def test_a_playbook_that_names_its_own_endpoint_ends_at_the_sandboxs_proxy(records):
    task = {"gpufleet.cloud.cluster_info": {"hyperbolic_endpoint": "https://cloud.invalid"}}
    assert "Unable to connect to proxy" in records.tasks([task], ok=False)


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL], ids=["HUP", "TERM", "KILL"])
@pytest.mark.parametrize("kind", KINDS)
def test_nothing_outlives_a_killed_sandbox(kind, ending):
    if kind == "full":
        need_full_nodes()
    script = f"""ansible localhost -m gpufleet.cloud.cluster -a 'name=a accelerators=L40' >/dev/null &&
        ansible -i gpufleet.yml all -m raw -a 'setsid sleep 4{os.getpid()} >/dev/null 2>&1 & sleep 0.2' >/dev/null &&
        echo $GPUFLEET_SANDBOX_FOLDER && exec sleep 4{os.getpid()}"""

    def sleepers():
        return run("pgrep", "-xf", f"sleep 4{os.getpid()}").stdout.split()

    command = [*SANDBOX, f"--nodes={kind}", "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as sandbox:
        folder = Path(sandbox.stdout.readline().strip())
        assert (folder / "machine1").exists()
        assert len(sleepers()) == 2
        sandbox.send_signal(ending)
    deadline = time.monotonic() + 20
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert (folder.exists(), sleepers(), run("pgrep", "-f", folder.name).stdout) == (False, [], "")
    assert run("find", "/sys/fs/cgroup", "-name", folder.name).stdout == ""


def test_the_control_api(records):
    def call(method, path, body):
        url = records.environment["GPUFLEET_SANDBOX_URL"] + path
        return {"uri": {"url": url, "method": method, "body": json.dumps(body)}, "register": "reply"}

    launch = {"gpufleet.cloud.cluster": {"name": "a", "accelerators": "A100"}}
    trouble = [
        call("PUT", "/stock/fluidstack/CANADA/A100_PCIE_80GB", 0),
        call("POST", "/faults/fluidstack", {"on": "POST /instances", "kind": "drop", "after_write": True}),
    ]
    records.tasks([*trouble, launch, call("GET", "/ledger", None), {"assert": {"that": "reply.json | length == 1"}}])
    assert (records.billing()[0].order["region"], records.fluidstack.faults[0].times) == ("NORWAY", 0)


def test_the_network_guard_fails_a_command_that_reaches_out(tmp_path):
    # Only the audit event is raised, so nothing would be sent even if the guard were broken.
    announce = (
        "import contextlib, sys\nwith contextlib.suppress(OSError): sys.audit('socket.connect', None, ({!r}, 80))"
    )
    guarded = [ROOT / "tests/support/guard/guarded", sys.executable, "-c"]
    assert run(*guarded, announce.format("127.0.0.1")).returncode == 0
    for host in ("192.0.2.1", "10.77.1.2", "cloud.invalid"):
        assert run(*guarded, announce.format(host)).stderr == f"Connections were attempted to: {host}\n"
    assert "192.0.2.1" in run(guarded[0], "ssh", "-o", "ProxyCommand=true", "192.0.2.1").stderr
