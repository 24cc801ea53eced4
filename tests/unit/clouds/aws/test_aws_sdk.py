"""The driver and the emulator, held against botocore: its clients, and its model of the API, which is AWS's own."""

import json
import re
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import botocore.session
import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import images
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.run import Run
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import Request
from botocore.config import Config
from botocore.exceptions import ClientError
from botocore.serialize import create_serializer
from shell import ROOT

SESSION = botocore.session.Session()


def client(aws, service, region="us-east-1", **keys):
    key = aws.emulator.identity.own_key
    keys = {"aws_access_key_id": key.id, "aws_secret_access_key": key.secret, **keys}
    config = Config(retries={"total_max_attempts": 1})
    return SESSION.create_client(service, region, endpoint_url=aws.emulator.endpoint, config=config, **keys)


def refusal(call, **arguments):
    with pytest.raises(ClientError) as caught:
        call(**arguments)
    return caught.value.response["Error"]["Code"], caught.value.response["ResponseMetadata"]["HTTPStatusCode"]


def test_botocore_lives_a_life_on_the_emulator(aws):
    ec2, name = client(aws, "ec2"), "/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id"
    assert client(aws, "sts").get_caller_identity()["Account"] == "123456789012"
    assert client(aws, "service-quotas").get_service_quota(ServiceCode="ec2", QuotaCode="L-417A185B")["Quota"]["Value"]
    assert json.loads(client(aws, "pricing").get_products(ServiceCode="AmazonEC2")["PriceList"][0])["terms"]
    subnet = ec2.describe_subnets(Filters=[{"Name": "default-for-az", "Values": ["true"]}])["Subnets"][0]
    group = ec2.create_security_group(GroupName="a", Description="b", VpcId=subnet["VpcId"])["GroupId"]
    launch = {
        "ImageId": client(aws, "ssm").get_parameter(Name=name)["Parameter"]["Value"],
        "InstanceType": "g6.xlarge",
        "MinCount": 7,
        "MaxCount": 7,
        "ClientToken": "once",
        "NetworkInterfaces": [{"DeviceIndex": 0, "SubnetId": subnet["SubnetId"], "Groups": [group]}],
        "TagSpecifications": [{"ResourceType": "instance", "Tags": [{"Key": "a", "Value": "<b> & c"}]}],
    }
    made = [one["InstanceId"] for one in ec2.run_instances(**launch)["Instances"]]
    assert [one["InstanceId"] for one in ec2.run_instances(**launch)["Instances"]] == made
    assert refusal(ec2.run_instances, **launch | {"MinCount": 1}) == ("IdempotentParameterMismatch", 400)
    aws.clock.sleep(5)
    pages = ec2.get_paginator("describe_instances").paginate(
        Filters=[{"Name": "tag:a", "Values": ["<b>*"]}], PaginationConfig={"PageSize": 5}
    )
    listed = list(pages.search("Reservations[].Instances[].[AmiLaunchIndex, State.Name]"))
    assert sorted(listed) == [[index, "running"] for index in range(7)]
    assert refusal(ec2.delete_security_group, GroupId=group) == ("DependencyViolation", 400)
    assert refusal(ec2.terminate_instances, InstanceIds=[*made, "i-1"]) == ("InvalidInstanceID.NotFound", 400)
    aws.profile.sell_out(aws.emulator)
    assert refusal(ec2.run_instances, **launch | {"ClientToken": "twice"}) == ("InsufficientInstanceCapacity", 500)
    ec2.terminate_instances(InstanceIds=made)
    aws.clock.sleep(5)
    ec2.delete_security_group(GroupId=group)
    assert (aws.billing(), aws.extras()) == ([], [])


def test_the_emulator_verifies_signatures(aws):
    assert refusal(client(aws, "ec2", aws_secret_access_key="wrong").describe_regions) == ("AuthFailure", 401)
    assert refusal(client(aws, "sts", aws_secret_access_key="x").get_caller_identity) == ("SignatureDoesNotMatch", 403)
    assert refusal(client(aws, "ec2", aws_session_token="unknown").describe_regions) == ("AuthFailure", 401)
    assert refusal(client(aws, "ec2", "me-south-1").describe_instances) == ("AuthFailure", 401)
    tampering = client(aws, "ec2")
    tampering.meta.events.register(
        "before-send", lambda request, **_: setattr(request, "body", request.body.replace("true", "True"))
    )
    assert refusal(tampering.describe_regions, AllRegions=True) == ("AuthFailure", 401)


def as_arguments(shape, value):
    """What a caller of botocore would have passed. A field that the model lacks raises KeyError."""
    if shape.type_name == "structure":
        wire_names = {
            (one.serialization.get("queryName") or one.serialization.get("name") or name).lower(): name
            for name, one in shape.members.items()
        }
        return {(name := wire_names[key.lower()]): as_arguments(shape.members[name], one) for key, one in value.items()}
    if shape.type_name == "list":
        return [as_arguments(shape.member, one) for one in value]
    assert value in (shape.metadata.get("enum") or [value]) or shape.name == "InstanceType"
    return {"integer": int, "boolean": {"true": True, "false": False}.get}.get(shape.type_name, str)(value)


def strays(shape, element, path=""):
    """The elements of a reply that the model does not have."""
    for child in element:
        name = child.tag.rpartition("}")[2]
        members = (
            {"item": shape.member}
            if shape.type_name == "list"
            else {one.serialization.get("name", key): one for key, one in shape.members.items()}
        )
        if name in members:
            yield from strays(members[name], child, f"{path}/{name}")
        elif path or name not in ("requestId", "return"):
            yield f"{path}/{name}"


def test_every_form_is_as_botocore_would_send_it_and_every_reply_in_its_model(aws):
    aws.emulator.exchanges, model = [], SESSION.get_service_model("ec2")
    reservation = aws.emulator.capacity.reserve("us-east-1a", "p5.48xlarge", 4, reservationType="capacity-block")
    volumes = [{"name": "data", "path": "/data", "size": 10, "auto_delete": True}]
    aws.up(name="a", spot=True, ports=80, labels={"a": "b"}, aws_instance_profile="gpu-node", network_tier="best")
    aws.succeed(name="a", ports=[], allowed_cidrs="10.0.0.0/8", count=2, allow_shrink=True)
    aws.up(volumes=volumes, aws_capacity_reservation=reservation.id, image="ubuntu-22.04")
    images.ensure_image(Run(Request("train"), aws.clock), aws.drivers(), "golden")
    aws.succeed(state="stopped")
    aws.succeed()
    images.ensure_no_image(Run(Request("train"), aws.clock), aws.drivers(), "golden")
    aws.down()
    aws.down(name="a")

    seen = set()
    for request, reply in aws.emulator.exchanges:
        if request.path.startswith("/ec2/"):
            operation = model.operation_model(request.body["Action"])
            fields = {name: one for name, one in request.body.items() if name not in ("Action", "Version")}
            theirs = create_serializer("ec2").serialize_to_request(
                as_arguments(operation.input_shape, fields), operation
            )
            assert {name: str(one) for name, one in theirs["body"].items()} == dict(
                parse_qsl(request.raw_body.decode(), keep_blank_values=True)
            )
            if reply.status == 200 and operation.output_shape:
                assert list(strays(operation.output_shape, ElementTree.fromstring(reply.body))) == []
            seen.add(operation.name)
    assert len(seen) == 34, sorted(seen)


def test_the_docs_list_every_permission_that_the_driver_uses():
    code = "".join(path.read_text() for path in (ROOT / "plugins/module_utils/clouds/aws").glob("*.py"))
    words = set(re.findall(r'"([A-Z]\w+)"', code))
    operations = {
        name
        for name in SESSION.get_service_model("ec2").operation_names
        if {name, name.removeprefix("Describe")} & words
    }
    page = (ROOT / "docs/clouds/aws.md").read_text()
    assert len(operations) > 30
    assert [
        name for name in operations if f"`{name.removeprefix('Describe')}`" not in page and f":{name}`" not in page
    ] == []
