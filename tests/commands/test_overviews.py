"""The playbooks that look at all clouds, and the ones that keep the bill down."""

import re

from gpufleet_sandbox.clouds.server import Fault
from profiles import PROFILES
from world import writes


def line_with(word, output):
    return next(line for line in output.splitlines() if word in line)


def test_offers_is_a_table_or_says_what_is_close(records):
    output = records.playbook("offers", cluster_accelerators="h100:8", cluster_count=3, offers_limit=2)
    header, cheapest = line_with("INSTANCE TYPE", output), line_with("fluidstack/CANADA", output)
    assert (cheapest.index("$18.32/h"), cheapest.index("$54.96/h")) == (header.index("A NODE"), header.index("IN ALL"))
    assert "... and 2 more" in output
    output = records.playbook("offers", cluster_accelerators="H10O:8")
    assert re.search(
        r"No offer fits.\nNear misses: H100:8, .*\nRuled out: fluidstack: .*\nRuled out: hyperbolic", output
    )


def test_check_says_how_to_mend_each_cloud(records):
    output = records.playbook("check")
    assert re.search(r"hyperbolic +ready +usr_sandbox +the variable HYPERBOLIC_API_KEY +no", output)
    assert re.search(r"(?m)^cudo +not set up(.|\n)*^cudo: no credentials were found\. .*CUDO_API_KEY", output)
    output = records.playbook("check", "-vvv", ok=False, env={"FLUIDSTACK_API_KEY": "sk_wrong_123"})
    assert ("Not ready: fluidstack." in output, "sk_wrong_123" in output) == (True, False)
    assert "Unauthorized (HTTP 401). Check the credentials." in output


def test_status_extend_and_reap(records):
    records.tasks(
        [
            {"gpufleet.cloud.cluster": {"name": "old", "accelerators": "L40", "ttl": "1h"}},
            {"gpufleet.cloud.cluster": {"name": "old", "state": "stopped"}},
            {"gpufleet.cloud.cluster": {"name": "new", "accelerators": "H200:8", "ttl": "1h"}},
        ]
    )
    (old,) = records.fluidstack.billing()
    old.name = f"{old.name[:-7]}00001-0"
    assert re.search(r"Expires: .*\(in 8h 0[01]m\)", records.playbook("extend", cluster_name="new", cluster_ttl="8h"))
    assert "fixed at launch" in records.playbook("extend", ok=False, cluster_name="old", cluster_ttl="8h")

    output = records.playbook("status")
    assert re.search(r"old +fluidstack/NORWAY +sandbox@example.com +1 +L40:1 +stopped +0h 0\dm +\$0.10/h", output)
    assert "old: 1 stopped node(s) still bill, at a lower rate.\nold has expired and still bills." in output
    costs = [float(re.search(r"\$([\d.]+)/h", line_with(word, output))[1]) for word in ("NORWAY", "H200", "Total")]
    assert round(costs[0] + costs[1], 2) == costs[2]

    records.fluidstack.requests.clear()
    output = records.playbook("reap", "--check")
    assert ("Would remove old on fluidstack: expired" in output, writes(records.fluidstack)) == (True, [])
    assert "Left new on hyperbolic alone: new-head could not be asked" in output

    records.hyperbolic.faults.append(Fault(PROFILES["hyperbolic"].list, status=403, times=99))
    output = records.playbook("reap", ok=False)
    assert re.search(r"Removed old on fluidstack.*\nError: hyperbolic was not checked", output)
    assert [record.name[:3] for record in records.billing()] == ["new"]
