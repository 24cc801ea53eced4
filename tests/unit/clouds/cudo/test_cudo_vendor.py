"""Cudo: the driver and the emulator against the vendor's own files and client, and against stored marks."""

import json
import re

import openapi
import pytest
from emulated import public_key
from shell import ROOT

pytestmark = pytest.mark.parametrize("on", ["cudo"], indirect=True)

SCRATCH = {"name": "scratch", "path": "/scratch", "size": 50, "auto_delete": True}
FORMAT_1 = ROOT / "tests/fixtures/format-1/cudo.json"


def test_requests_and_replies_follow_the_spec(on, specs):
    on.emulator.exchanges, on.emulator.page_size = [], 2
    on.inject_fault(on.profile.create, kind="drop", after_write=True)
    on.up(count=2, ttl="1h", ports=[80, "90-99"], cudo_private_network=True, volumes=[SCRATCH], disk_size=200)
    on.billing()[0].order["securityGroupIds"] = []
    on.succeed(labels={"team": "ml"}, owner="me")
    on.succeed(state="extended", ttl="2h")
    on.succeed(state="stopped")
    on.succeed()
    on.down()
    on.emulator.project.images["tuned"] = {"id": "tuned", "dataCenterId": "no-luster-1", "sizeGib": 30}
    on.up(count=1, image="tuned")
    on.emulator.credit = 0
    on.fail("quota", count=2)

    spec = openapi.load(specs / "cudo.openapi.json")
    assert spec.problems(on.emulator.exchanges) == []
    assert len(spec.operations(on.emulator.exchanges)) == 28  # All that the driver uses.


def test_the_vendors_client_creates_lists_and_terminates(on):
    cudo = pytest.importorskip("cudo_compute", reason="it needs Python 3.11", exc_type=ImportError)
    settings = cudo.Configuration()
    settings.host = on.emulator.url
    settings.api_key["Authorization"], settings.api_key_prefix["Authorization"] = on.emulator.api_key, "Bearer"
    # Not the package's `cudo_api` shortcuts, which fix the host to the real service.
    client, project = cudo.VirtualMachinesApi(cudo.ApiClient(settings)), on.emulator.project.id
    ours = on.up(count=2, ttl="1h", volumes=[SCRATCH])["cluster"]["nodes"]

    offer = next(one for one in client.list_vm_machine_types2().machine_types if one.gpu_model == "RTX A4000")
    body = cudo.CreateVMBody(
        vm_id="sky-head",
        data_center_id=offer.data_center_id,
        machine_type=offer.machine_type,
        gpus=1,
        vcpus=4,
        memory_gib=16,
        boot_disk=cudo.Disk(size_gib=40, storage_class="STORAGE_CLASS_NETWORK"),
        boot_disk_image_id="ubuntu-2204",
        ssh_key_source="SSH_KEY_SOURCE_NONE",
        custom_ssh_keys=[public_key()],
    )
    assert client.create_vm(project, body).id == "sky-head"
    on.clock.sleep(5)
    theirs = client.get_vm(project, "sky-head")
    assert (theirs.vm.state, theirs.vm.boot_disk_size_gib, theirs.total_gpu_price_hr.value) == (
        "ACTIVE",
        40,
        "0.350000",
    )
    listed = {vm.id: vm.public_ip_address for vm in client.list_vms(project).vms}
    assert listed == {"sky-head": theirs.vm.public_ip_address} | {node["cloud_id"]: node["public_ip"] for node in ours}
    assert [cluster["name"] for cluster in on.clusters(include_skypilot=True)] == ["sky", "train"]

    for vm_id in ("sky-head", ours[1]["cloud_id"]):
        client.terminate_vm(project, vm_id)
    on.clock.sleep(5)
    assert [vm.id for vm in on.billing()] == [ours[0]["cloud_id"]]


def test_format_1_is_still_read(on):
    replies = json.loads(FORMAT_1.read_text())

    def serve(path, body):
        on.inject_fault(f"^GET /v1/projects/[^/]+/{re.escape(path)}$", status=200, body=body, times=99)

    for path, body in replies.items():
        serve(path, body)
    for group in replies["security-groups"]["securityGroups"]:
        serve(f"security-groups/{group['id']}", group)
    (cluster,) = on.clusters()
    facts = ("name", "region", "state", "owner", "expires_at", "expiry_enforced_by", "mark_format")
    assert [cluster[fact] for fact in facts] == ["train", "no-luster-1", "up", "ml", "2099-01-31T18:00:00Z", "cloud", 1]
    assert [node["id"] for node in cluster["nodes"]] == ["cudo-0ifr3qyb-0-91c105", "cudo-0ifr3qyb-1-f5407d"]
    assert [volume["path"] for volume in cluster["nodes"][1]["volumes"]] == ["/data", "/scratch"]
    # The ports, the ranges and the network are recognised, so nothing is rewritten.
    assert not on.succeed(cudo_private_network=True, ssh_cidrs=["203.0.113.0/24"])["changed"]
    found = on.drivers()[0].resources("train")
    assert [(one.kind, one.mark.rank, one.outlives_cluster) for one in found] == [
        *[("disk", rank, is_kept) for is_kept in (True, False) for rank in (0, 1)],
        ("network", 0, False),
        ("security group", 0, False),
    ]
