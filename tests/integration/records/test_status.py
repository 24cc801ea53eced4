"""What are we paying for, and who is told when it ends."""

import csv
import json
import re

import pytest
from people import Webhook
from profiles import PROFILES
from shell import open_shell, published

FORMULA = '=HYPERLINK("x");@SUM(A1) {{ 7*7 }}'


def test_status_the_inventory_and_cluster_info_by_owner_and_labels():
    with open_shell("records", ["cudo", "hyperbolic"]) as shell:
        cudo = {"clouds": ["cudo"], **PROFILES["cudo"].spec}
        shell.rent(
            {"name": "a", "owner": "Alice", "labels": {"team": "vision"}, "ports": "8080,9000-9010", **cudo},
            {"name": "b", "owner": "alice", "labels": {"team": "speech"}, **cudo},
            {"name": "c", "owner": f"{{% raw %}}{FORMULA}{{% endraw %}}", **cudo},
            {"name": "d", "clouds": ["hyperbolic"], "accelerators": "H200:8"},
        )

        # The variables of a launch hide nothing.
        output = shell.playbook("status", status_file=str(shell.home / "bill.CSV"), cluster_owner="bob")
        owners = {one["owner"]: one["clusters"] for one in published(output)["owners"]}
        assert owners == {"Alice": 2, FORMULA: 1, "sandbox@example.com": 1}
        assert re.search(r"(?m)^a +cudo/.* never +\$\d+\.\d\d +8080,9000-9010$", output)
        with (shell.home / "bill.CSV").open(newline="") as file:
            rows = {row["name"]: row for row in csv.DictReader(file)}
        assert (rows["a"]["labels"], rows["a"]["ports"], rows["b"]["ports"]) == ("team=vision", "8080 9000-9010", "")
        assert rows["c"]["owner"] == "'" + FORMULA.replace("@", "'@")

        shell.playbook(
            "status", status_owner="ALICE", status_labels="team=speech", status_file=str(shell.home / "b.json")
        )
        written = json.loads((shell.home / "b.json").read_text())
        assert ([one["name"] for one in written["clusters"]], written["total"]["hourly_cost"]) == (
            ["b"],
            float(rows["b"]["hourly_cost"]),
        )
        assert "does not end in .json or .csv" in shell.playbook("status", ok=False, status_file="bill.xlsx")

        keyed = [{"key": "gpufleet_owner", "prefix": "owner"}, {"key": "gpufleet_labels", "prefix": "label"}]
        groups = shell.inventory(owner="alice", keyed_groups=keyed)
        assert (groups["head"]["hosts"], groups["owner_Alice"]["hosts"]) == (["a-head", "b-head"], ["a-head"])
        assert groups["label_team_speech"]["hosts"] == ["b-head"]
        assert list(shell.hostvars(labels={"team": "vision"})) == ["a-head"]
        info = {"gpufleet.cloud.cluster_info": {"owner": "alice", "labels": {"team": "vision"}}, "register": "found"}
        shell.tasks([info, {"assert": {"that": "found.clusters | map(attribute='name') | list == ['a']"}}])


def test_a_module_for_one_cloud_counts_the_others_in_the_budget():
    with open_shell("records", ["cudo", "hyperbolic"]) as shell:
        shell.rent({"name": "shared", "clouds": ["hyperbolic"], "accelerators": "H200:8"})
        asked = {"name": "a", "owner": "alice", "max_owner_hourly_cost": 25, **PROFILES["cudo"].spec}
        assert "shared on hyperbolic" in shell.tasks([{"gpufleet.cloud.cudo_instances": asked}], "--check", ok=False)
        shell.tasks([{"gpufleet.cloud.cudo_instances": asked | {"budget_clouds": ["cudo"]}}], "--check")


def expire(record):
    record.name = f"{record.name[:-5]}00001"


def test_the_reaper_announces_an_expiry_once_and_reports_the_deletion():
    with open_shell("records", ["hyperbolic"]) as shell, Webhook() as webhook:
        shell.rent(
            *({"name": name, "accelerators": "H200:8", "ttl": ttl} for name, ttl in (("soon", "30m"), ("later", "9h")))
        )
        outputs = [
            shell.playbook("reap", *flags, reap_idle=False, reap_webhook=webhook.url) for flags in (["--check"], [])
        ]
        assert [(one["event"], one["cluster"]["name"]) for one in webhook.received] == [("expiring", "soon")]
        expire(shell.billing()[1])
        outputs.append(shell.playbook("reap", "-vvv", env={"GPUFLEET_REAP_WEBHOOK": webhook.url}, reap_idle=False))
        assert [one["event"] for one in webhook.received] == ["expiring", "deleted"]
        assert "later of sandbox@example.com on hyperbolic was deleted: it expired" in webhook.received[1]["text"]
        assert webhook.secret not in "".join(outputs)


@pytest.mark.parametrize(
    ("status", "scheme", "cause"),
    [
        (500, "http", "it answered HTTP 500"),
        pytest.param(200, "htp", "it cannot be reached", marks=pytest.mark.long),
        pytest.param(None, "http", "no answer within|it cannot be reached", marks=pytest.mark.long),
    ],
)
def test_a_webhook_that_fails_holds_nothing_up(status, scheme, cause):
    with open_shell("records", ["hyperbolic"]) as shell, Webhook(status) as webhook:
        shell.rent({"name": "old", "accelerators": "H200:8", "ttl": "1h"})
        expire(shell.billing()[0])
        output = shell.playbook("reap", reap_webhook=webhook.url.replace("http", scheme), reap_warn_before="soonish")
        assert (shell.billing(), webhook.secret in output, "No expiry was announced" in output) == ([], False, True)
        assert re.search(cause, " ".join(output.split()))
