"""EBS volumes and the instance store."""

import pytest
from sweep import FAULTS

DATA = {"name": "data", "path": "/data", "size": 100}


def disks(aws):
    aws.emulator.storage.let_go()
    return {one.tags["Name"]: one for one in aws.emulator.every("vol") if "gpufleet-ranks" not in one.tags}


def holders(aws):
    return {name: [link["instanceId"] for link in disk.view["attachmentSet"]] for name, disk in disks(aws).items()}


def test_each_node_gets_its_ranks_disk_and_a_new_node_the_old_one(aws):
    scratch = {"name": "scratch", "path": "/scratch", "type": "instance"}
    nodes = aws.up(count=2, volumes=[scratch, DATA | {"tier": "high"}])["cluster"]["nodes"]
    assert holders(aws) == {f"data-{node['rank']}": [node["cloud_id"]] for node in nodes}
    disk = disks(aws)["data-1"]
    assert [one["devices"] for one in nodes[1]["volumes"]] == [
        ["/dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_*"],
        [f"/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_vol{disk.id[4:]}"],
    ]
    assert (disk.view["iops"], disk.view["throughput"]) == ("16000", "1000")
    nodes = aws.succeed(replace=[nodes[1]["id"]], count=3)["cluster"]["nodes"]
    assert (disks(aws)["data-1"], holders(aws)) == (disk, {f"data-{one['rank']}": [one["cloud_id"]] for one in nodes})
    assert "no volume other" in aws.fail("conflict", volumes=[DATA | {"name": "other"}])["msg"]


def test_a_kept_disk_decides_the_zone_of_the_next_cluster(aws):
    aws.up(count=1, volumes=[DATA], infra=["aws/us-west-2/us-west-2b"])
    aws.down()
    kept = disks(aws)
    result = aws.up(count=1, volumes=[DATA | {"auto_delete": True}], infra=["aws"])
    assert (result["cluster"]["zone"], "in spite of auto_delete" in result["warnings"]) == ("us-west-2b", True)
    assert (
        "is attached to"
        in aws.up_fails("unsupported", name="other", count=1, volumes=[DATA], infra=["aws/us-west-2/us-west-2b"])["msg"]
    )
    aws.down()
    assert disks(aws) == kept


def test_a_disk_of_the_users_is_used_by_its_name_and_never_deleted(aws):
    volume = {"name": "weights", "path": "/weights", "mode": "read_only"}
    assert "no disk is named" in aws.up_fails("unsupported", count=1, volumes=[volume])["msg"]
    aws.emulator.storage.add_volume("us-east-1", "us-east-1a", 50, {"Name": "weights"})
    assert "only one node" in aws.up_fails("unsupported", volumes=[volume])["msg"]
    aws.up(count=1, volumes=[volume])
    aws.down(delete_volumes=True)
    assert holders(aws) == {"weights": []}
    aws.emulator.storage.add_volume("us-east-1", "us-east-1a", 50, {"Name": "weights"})
    assert "shares its name" in aws.up_fails("unsupported", count=1, volumes=[volume])["msg"]


def test_a_failed_launch_takes_its_new_disks_with_it(aws):
    aws.emulator.stock["us-east-1a/p5.48xlarge"], aws.emulator.listing_lag = 0, 5
    aws.up(volumes=[DATA], infra=["aws/us-east-1"])
    assert [one.view["availabilityZone"] for one in aws.emulator.every("vol") if "gpufleet-keep" in one.tags] == [
        "us-east-1b"
    ] * 3


@pytest.mark.parametrize("call", ["CreateVolume", "AttachVolume"])
def test_a_lost_reply_makes_no_second_disk(aws, call):
    aws.inject_fault(call, **FAULTS["dropped-reply"])
    aws.up(volumes=[DATA])
    assert (len(aws.extras()), list(map(len, holders(aws).values()))) == (4, [1, 1, 1])


def test_two_launches_at_once_leave_one_disk_for_the_rank(aws):
    spec = {"count": 1, "volumes": [DATA]}
    aws.emulator.boot_seconds = 20
    aws.once_before("aws", "CreateVolume", lambda: aws.up(**spec))
    aws.up(**spec)
    assert (aws.nodes(), len(aws.extras()), holders(aws)) == (1, 2, {"data-0": [aws.billing()[0].id]})


def test_a_type_without_instance_store_is_ruled_out(aws):
    volume = {"name": "scratch", "path": "/scratch", "type": "instance"}
    assert "0 GB of instance store" in aws.fail("unsupported", volumes=[volume])["msg"]
