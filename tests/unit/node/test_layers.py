"""Decisions about the mesh and Slurm, for clusters and machines that the sandbox does not have."""

import ipaddress

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.network import mesh, wireguard
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.slurm import slurm, slurm_config
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.system import stored
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.system.machine import Machine, NodeError
from ansible_collections.gpufleet.cloud.plugins.plugin_utils import layers

PRIVATE = {"is_public": False, "network": "auto", "private_ip": "10.0.0.1", "engines": [], "mesh_state": None}
PUBLIC = PRIVATE | {"is_public": True, "private_ip": None}
BEHIND_NAT = PRIVATE | {"private_ip": None}
MESHED, DECLINED = PUBLIC | {"mesh_state": "present"}, PUBLIC | {"mesh_state": "absent"}
NETWORK = ipaddress.IPv4Network("10.213.0.0/29")


def choose(members, **spec):
    return layers.choose({"engine": None, "default_engine": "ray", "mesh": None, **spec}, members)


@pytest.mark.parametrize(
    ("members", "requirement", "is_meshed", "runs_role"),
    [
        ([PRIVATE] * 2, None, False, False),
        ([PRIVATE] * 2, True, True, True),
        ([PRIVATE] * 2, False, False, False),
        ([PUBLIC], None, False, False),
        ([PRIVATE, PUBLIC], None, True, True),
        ([BEHIND_NAT] * 2, None, True, True),
        ([BEHIND_NAT | {"network": "private"}] * 2, None, False, False),
        ([PUBLIC] * 2, False, False, True),
        ([DECLINED] * 2, None, False, False),
        ([PUBLIC, DECLINED], None, False, True),
        ([DECLINED] * 2, True, True, True),
        ([MESHED], None, True, True),
        ([PRIVATE, PRIVATE | {"mesh_state": "present"}], None, True, True),
        ([MESHED] * 2, False, False, True),
    ],
)
def test_when_a_cluster_gets_a_mesh(members, requirement, is_meshed, runs_role):
    chosen = choose(members, mesh=requirement)
    assert (chosen["is_meshed"], "mesh" in chosen["roles"]) == (is_meshed, runs_role)


def test_an_engine_that_is_left_out_is_the_one_that_the_nodes_have():
    with_a_new_head = [PRIVATE, PRIVATE | {"engines": ["slurm"]}]
    assert choose([PRIVATE])["engines"] == ["ray"]
    assert choose([PRIVATE], default_engine="none")["engines"] == []
    assert choose(with_a_new_head, default_engine="none")["engines"] == ["slurm"]
    assert choose(with_a_new_head, engine="ray")["engines"] == ["ray"]
    assert choose(with_a_new_head, engine="none")["engines"] == []


def on_mesh(*addresses, own="203.0.113.1"):
    return [{"name": f"n{rank}", "mesh_address": one, "own_addresses": [own]} for rank, one in enumerate(addresses)]


def test_mesh_addresses_are_kept_and_gaps_filled():
    members = on_mesh(None, "10.213.0.3", "10.213.0.3", "10.9.9.9", "10.213.0.2")
    assert [one[-1] for one in mesh.assign_addresses(members, NETWORK).values()] == list("13452")
    assert (
        len(set(mesh.assign_addresses(on_mesh(*[None] * 1000), mesh.parse_network("10.213.0.0/22")).values())) == 1000
    )


def test_a_mesh_network_that_does_not_fit_is_refused():
    with pytest.raises(NodeError, match="too small for 7 nodes"):
        mesh.assign_addresses(on_mesh(*[None] * 7), NETWORK)
    with pytest.raises(NodeError, match=r"n0 already has 10\.213\.0\.5"):
        mesh.assign_addresses(on_mesh(None, own="10.213.0.5"), NETWORK)


@pytest.mark.parametrize(("links", "mtu"), [((1500, 1460), 1380), ((9000, 9000), 1420)])
def test_the_mesh_fits_the_narrowest_link(links, mtu):
    assert mesh.common_mtu([{"link_mtu": one} for one in links]) == mtu


def test_the_kernels_wireguard_needs_no_daemon():
    unit = wireguard.unit_text(wireguard.Link("10.213.0.1/22", 51820, 1420, []), None)
    assert "Type=oneshot\nRemainAfterExit=yes\nExecStart=ip link add gpufleet0 type wireguard\n" in unit


def test_a_record_that_came_with_an_image_is_not_this_nodes(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MACHINE_ID", tmp_path / "machine-id")
    monkeypatch.setattr(stored, "SSH_FOLDER", tmp_path)
    record = tmp_path / "mesh.json"
    for renewed in ("machine-id", "ssh_host_ed25519_key.pub"):
        stored.save_own(Machine({}, check_mode=False), record, 1, {"state": "present"})
        assert stored.load_own(record, 1)["state"] == "present"
        (tmp_path / renewed).write_text("another")
        assert stored.load_own(record, 1) == {}
    with pytest.raises(NodeError, match="Upgrade the collection"):
        stored.load_own(record, 0)


def measured(name, cpus, memory, gpus):
    devices = [f"/dev/nvidia{index}" for index in range(gpus)]
    node = {"name": name, "hostname": "box", "address": "10.0.0.1"}
    return node | {"topology": {"CPUs": cpus}, "memory": memory, "gpu_devices": devices, "tpu_devices": []}


def test_slurm_is_configured_from_each_nodes_own_measures_with_a_margin():
    members = [measured("a.gcp", 8, 32000, 0), measured("b.gcp", 64, 128000, 4)]
    lines = slurm_config.slurm_conf("c", members, {"mailprog": None, "Licenses": "x:2", "X": True}).splitlines()
    assert {
        "NodeName=a NodeAddr=10.0.0.1 CPUs=8 RealMemory=30336",
        "NodeName=b NodeAddr=10.0.0.1 CPUs=64 RealMemory=121600 Gres=gpu:4",
        "DefMemPerCPU=1900",
        "Licenses=x:2",
        "X=YES",
    } <= set(lines)
    assert not [line for line in lines if "mailprog" in line.lower()]


def test_slurms_node_names_stay_distinct():
    names = ["a.gcp", "b.x", "b.y", "10.0.0.1"]
    assert list(slurm_config.node_names(names).values()) == ["a", "b.x", "b.y", "10.0.0.1"]


@pytest.mark.parametrize("settings", ["A=1", {"A B": 1}, {"A": ["x\nSlurmUser=root"]}, {"nodename": "x"}])
def test_bad_slurm_settings(settings):
    with pytest.raises(NodeError, match="slurm_settings"):
        slurm_config.check_settings(settings)


@pytest.mark.parametrize(
    ("state", "started", "reason", "is_serving", "is_spared"),
    [
        ("MIXED+PLANNED", "2026", "", True, False),
        ("IDLE", "None", "", False, False),
        ("IDLE*", "2026", "", False, False),
        ("IDLE+DRAIN+INVALID_REG", "2026", "Reason=Low RealMemory [slurm@2026]", False, False),
        ("IDLE+DRAIN", "2026", "Reason=gpufleet: leaving the cluster [root@2026]", False, False),
        ("DOWN+NOT_RESPONDING", "None", "Reason=bad [fan] [root@2026]", False, True),
    ],
)
def test_which_slurm_nodes_are_awaited(state, started, reason, is_serving, is_spared):
    node = slurm.parse_nodes(f"NodeName=a OS=Linux 6 State={state} SlurmdStartTime={started} {reason}")["a"]
    assert (node.is_serving, node.is_held_by_a_person) == (is_serving, is_spared)
