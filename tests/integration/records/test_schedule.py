"""The reaper, started by a real cron and a real systemd."""

import time
from pathlib import Path

import pytest
import schedulers
from shell import changed_counts, eventually, open_shell, published

OTHERS = "MAILTO=me\n\n# mine\n0 3 1 1 * true\n"
KEY = "FLUIDSTACK_API_KEY"


@pytest.fixture
def shell():
    with open_shell("records", ["fluidstack", "oci"]) as opened:
        yield opened


@pytest.fixture
def machine(shell):
    with schedulers.machine(shell) as running:
        running.environment["XDG_STATE_HOME"] = str(shell.home / "100% of $my 'own' state")
        yield running


def secrets_file(shell, end="\n"):
    path = Path(shell.write("secrets", f"{KEY}={shell.environment[KEY]}{end}"))
    path.chmod(0o600)
    return str(path)


def test_a_cron_line_is_installed_once_its_credentials_work_without_the_shell(shell, machine):
    machine.run("crontab", shell.write("table", OTHERS))
    output = machine.schedule(ok=False)
    assert "the reaper does not work without your shell" in output
    assert "fluidstack: no credentials were found" in output
    assert machine.run("crontab", "-l") == OTHERS

    wanted = {"schedule_environment_file": secrets_file(shell), "cluster_fluidstack_api_key": shell.environment[KEY]}
    schedule = published(machine.schedule(**wanted))["schedule"]
    table = machine.run("crontab", "-l")
    assert table.startswith(f"{OTHERS}*/10 * * * * /bin/sh ")
    assert shell.environment[KEY] not in table + Path(schedule["script"]).read_text()
    assert changed_counts(machine.schedule(**wanted)) == {"localhost": 0}

    assert not published(machine.schedule(schedule_action="remove"))["schedule"]["installed"]
    assert (machine.run("crontab", "-l"), Path(schedule["script"]).exists()) == (OTHERS, False)


@pytest.mark.long
@pytest.mark.parametrize("scheduler", ["cron", "systemd"])
def test_it_reaps_by_itself_and_shows_a_failure(shell, machine, scheduler):
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 15))
    shell.rent({"name": "old", "accelerators": "L40", "expires_at": expiry}, {"name": "kept", "accelerators": "L40"})
    wanted = {"schedule_environment_file": secrets_file(shell), "schedule_every": "1m"}
    machine.schedule(**wanted)
    if scheduler == "systemd":
        assert "loginctl enable-linger" in machine.schedule(ok=False, schedule_with="systemd", **wanted)
        machine.run("touch", "/var/lib/systemd/linger/root")
        machine.schedule(schedule_with="systemd", **wanted)
        assert machine.run("crontab", "-l") == ""
        assert changed_counts(machine.schedule(**wanted)) == {"localhost": 0}

    def last_run():
        shown = published(machine.schedule(schedule_action="show"))["schedule"]
        assert shown["with"] == scheduler
        return shown["last_run"] or {}

    eventually(lambda: len(shell.billing()) == 1, 150)
    eventually(lambda: last_run().get("rc") == 0)
    shell.write("secrets", "")
    eventually(lambda: last_run()["rc"], 150)
    assert "fluidstack: no credentials were found" in Path(last_run()["log"]).read_text()
    assert len(shell.billing()) == 1

    assert changed_counts(machine.schedule(schedule_action="remove")) == {"localhost": 1}
    assert changed_counts(machine.schedule(schedule_action="remove")) == {"localhost": 0}
    left = machine.run("crontab", "-l") + machine.run("systemctl", "--user", "list-unit-files")
    assert "gpufleet" not in left + machine.run("systemctl", "--user", "list-timers")


@pytest.mark.long
def test_check_mode_slips_and_the_sandbox_install_nothing(shell, machine):
    assert "would install" in machine.schedule("--check", cluster_clouds="oci")
    for slip, hint in [
        ({"schedule_every": "7m"}, "divide an hour"),
        ({"schedule_evry": "5m"}, "did you mean schedule_every"),
        ({"schedule_name": "../x"}, "letters, digits and hyphens"),
        ({"schedule_environment_file": secrets_file(shell, "\r\n")}, "Windows line ends"),
        ({"schedule_environment_file": shell.write("open", "A=1")}, "open to other users"),
    ]:
        assert hint in machine.schedule(ok=False, **slip)
    assert "no crontab" in machine.run("crontab", "-l", ok=False)
    assert not Path(machine.environment["XDG_STATE_HOME"], "gpufleet/schedules").exists()
    assert "leaves your own computer alone" in shell.playbook("schedule", ok=False, cluster_clouds="oci")
