"""Whom the health check blames, for clusters and faults that the sandbox cannot make cheaply."""

import itertools
import shlex

import pytest
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.health import diagnosis, node_reports, verdict
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.health.node_reports import NodeReport

LOCAL_CHECKS = {
    "problems": [],
    "clock_offset": [-0.5, 0.5],
    "read_kernel_log": True,
    "torch": {"python": "/usr/bin/python3", "has_cuda": True},
    "gpu_count": 8,
    "is_gpu_in_use": False,
    "address": "10.0.0.1",
    "interface": "eth0",
}


def node(name, unreached="", answers=(), **local_checks):
    peers = {"unreached": dict.fromkeys(unreached, "10.0.0.9:22 (no answer)"), "free_port": 4000}
    return NodeReport(
        name,
        node_id=f"id-{name}",
        answers={"local_checks": LOCAL_CHECKS | local_checks, "peers": peers, **dict(answers)},
    )


def blamed(nodes):
    return {problem.node for problem in diagnosis.problems(nodes, clock_tolerance=5)}


def both_ways(pairs):
    return [*pairs, *(pair[::-1] for pair in pairs)]


@pytest.mark.parametrize(
    ("names", "broken", "culprits"),
    [
        ("abcd", both_ways(["ba", "bc", "bd"]), {"b"}),
        ("abcd", ["ba", "bc", "bd"], {"b"}),
        ("abcde", both_ways(["ab", "ac", "ad", "ae", "bc", "bd", "be"]), {"a", "b"}),
        ("ab", ["ab"], {"b"}),
        ("ab", ["ab", "ba"], {None}),
        ("abcd", ["ab", "ba"], {None}),
        ("abcd", ["".join(pair) for pair in itertools.permutations("abcd", 2)], {None}),
    ],
)
def test_broken_pairs(names, broken, culprits):
    nodes = [node(name, [target for source, target in broken if source == name]) for name in names]
    assert blamed(nodes) == culprits
    assert [one.name for one in diagnosis.gang(nodes)] == [n for n in names if culprits.isdisjoint({n, None})]


@pytest.mark.parametrize(
    ("offsets", "culprits"),
    [([0, 4, -4], set()), ([0, 90], {"1"}), ([90, 90, 90], {None}), ([90, 90, 90, -60], {None, "3"}), ([90], {None})],
)
def test_clocks(offsets, culprits):
    assert blamed([node(str(rank), clock_offset=[at - 1, at + 1]) for rank, at in enumerate(offsets)]) == culprits


def test_a_slow_answer_is_not_a_wrong_clock():
    assert blamed([node("a"), node("b", clock_offset=[-40, 25])]) == set()


@pytest.mark.parametrize(
    ("own_faults", "culprits"), [([False, True], {"1"}), ([False, False], {None}), ([True, True], {None})]
)
def test_a_failed_all_reduce(own_faults, culprits):
    answers = [{"start": {}, "collect": {"error": "CUDA error", "is_own_fault": own}} for own in own_faults]
    assert blamed([node(str(rank), answers=answer) for rank, answer in enumerate(answers)]) == culprits


def test_the_all_reduce_keeps_off_gpus_that_are_at_work():
    def layout(**local_checks):
        parts = node_reports.all_reduce_parts([node("a"), node("b", **local_checks)])
        return [parts["b"][key] for key in ("backend", "first_rank", "ranks", "world_size")]

    assert layout(gpu_count=4) == ["nccl", 8, 4, 12]
    assert layout(is_gpu_in_use=True) == layout(torch={"python": "python", "has_cuda": False}) == ["gloo", 1, 1, 2]


def command(nodes, **variables):
    nodes = [*nodes, *node_reports.vanished(nodes)]
    text = verdict.outcome(nodes, diagnosis.problems(nodes, 5), {"cluster_name": "t", **variables})["command"]
    return text and shlex.split(text)[3::2]


def test_the_command():
    silent = [NodeReport(name, node_id=f"id-{name}", failure="Permission denied") for name in "bc"]
    assert command(silent) is None
    assert command([node("a"), *silent], cluster_ssh_private_key_file="my key") == [
        "cluster_name=t",
        '{"cluster_ssh_private_key_file": "my key"}',
        "cluster_replace=id-b,id-c",
    ]
    assert command([node("a"), NodeReport("b", node_id="id-b", not_ready="stopped")]) == ["cluster_name=t"]
    assert command([node("a", peers=["a", "b"])]) == ["cluster_name=t", "cluster_count=2"]
