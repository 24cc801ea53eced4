"""Output in pieces, what a cluster is doing, and the reaper's messages."""

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.clock import iso_time
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.plugin_utils import output, reap_webhook
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.buckets import entries
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.status.activity import with_activity

NOW = 1_900_000_000
AT_REST = {"jobs": [], "gpu_use": [0], "is_busy": False, "idle_seconds": 900, "seconds_since_job": 60, "ports": ["80"]}


def test_pieces_are_whole_lines_that_fit_an_event():
    lines = ["", *(f"line {number}" * (number % 9) for number in range(500)), "x" * 2500, ""]
    whole, broken = (list(output.pieces(lines, breaks_lines=breaks)) for breaks in (False, True))
    assert ("\n".join(whole).split("\n"), len(whole) < 40) == (lines, True)
    assert max(len(piece.replace("\n", "\r\n")) for piece in broken) < 1000
    assert "".join(broken).replace("\n", "") == "".join(lines)


@pytest.mark.parametrize(
    ("worker", "expected"),
    [
        (AT_REST | {"idle_seconds": 300}, (False, 300, True, 0, [])),
        (AT_REST | {"idle_seconds": None}, (False, 60, False, 0, [])),
        (AT_REST | {"is_busy": True, "gpu_use": [90, 90]}, (True, 0, True, 60, [])),
        (None, (None, None, False, None, None)),
    ],
)
def test_a_cluster_is_as_idle_as_its_least_idle_node(worker, expected):
    nodes = [{"id": name, "name": name, "state": "running"} for name in ("head", "worker")]
    answers = {"head": AT_REST} | ({"worker": worker} if worker else {})
    cluster = with_activity({"nodes": nodes, "ports": None, "launched_at": None}, answers)
    keys = ("is_busy", "idle_seconds", "is_idle_time_measured", "gpu_use", "jobs")
    assert (tuple(map(cluster["activity"].get, keys)), cluster["ports"]) == (expected, ["80"])


def cluster_with(minutes, launched_ago=600):
    times = {"expires_at": iso_time(NOW + minutes * 60), "launched_at": iso_time(NOW - launched_ago * 60)}
    return {"name": "a", "cloud": "gcp", "region": None, "owner": "<!channel>", "labels": {}, "hourly_cost": 1, **times}


@pytest.mark.parametrize(("minutes", "launched_ago"), [(200, 600), (30, 3)])
def test_a_reaper_without_files_announces_an_expiry_once_or_twice(minutes, launched_ago):
    cluster = cluster_with(minutes, launched_ago)
    runs = range(NOW, NOW + minutes * 60, 600)
    sent = [one.body for now in runs for one in reap_webhook.expiry_warnings([cluster], 3600, 600, now)]
    assert (len(sent) in (1, 2), len({body["id"] for body in sent})) == (True, 1)
    assert "of &lt;!channel&gt; on gcp will be deleted" in sent[0]["text"]


def test_job_buckets_name_buckets_and_no_file():
    assert entries.from_lines("\ufeff/data s3://a/b\r\n\r\n ~/out  gs://c copy\r\n") == {
        "/data": {"source": "s3://a/b"},
        "~/out": {"source": "gs://c", "mode": "copy"},
    }
    for line in ("/data /etc/passwd", "s3://a", "{/data: {name: x, source: /etc}}"):
        with pytest.raises(FleetError, match="is not a path on the nodes and a bucket"):
            entries.from_lines(line)
