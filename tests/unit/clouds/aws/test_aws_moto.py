"""A second opinion on the wire format: one life against moto's server, which others wrote."""

import contextlib
import socket
import subprocess

import botocore.session
import pytest
import tools
from emulated import EmulatedClouds
from shell import eventually

pytestmark = pytest.mark.long
KEYS = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}


@pytest.fixture(scope="module")
def program():
    return tools.moto_server()


@pytest.fixture
def endpoint(program, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "-H", "127.0.0.1", "-p", str(port)], **quiet) as server:
        try:
            eventually(is_listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_a_life(endpoint):
    ec2 = botocore.session.Session().create_client("ec2", "us-east-1", endpoint_url=endpoint, **KEYS)

    def states():
        return sorted(
            one["State"]["Name"] for launch in ec2.describe_instances()["Reservations"] for one in launch["Instances"]
        )

    # Unlike AWS's, moto's default VPC has no way out.
    (table,) = ec2.describe_route_tables()["RouteTables"]
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=table["VpcId"])
    ec2.create_route(RouteTableId=table["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    image = next(one for one in ec2.describe_images(Owners=["amazon"])["Images"] if one["Architecture"] == "x86_64")

    with contextlib.closing(EmulatedClouds([])) as run:
        run.connection = {"aws_endpoint": endpoint, "aws_regions": "us-east-1", **KEYS}
        volume = {"name": "data", "path": "/data", "size": 10, "auto_delete": True}
        spec = {
            "count": 3,
            "instance_type": "p5.48xlarge",
            "image": image["ImageId"],
            "ports": 8080,
            "volumes": [volume],
        }
        cluster = run.succeed(**spec)["cluster"]
        assert [(one["rank"], one["accelerator"], one["accelerator_count"]) for one in cluster["nodes"]] == [
            (rank, "H100", 8) for rank in range(3)
        ]
        assert (cluster["state"], cluster["account"], states()) == ("up", "123456789012", ["running"] * 3)
        assert not run.succeed(**spec)["changed"]
        assert run.succeed(ports=9090, labels={"team": "ml"})["changed"]
        run.succeed(state="stopped")
        assert states() == ["stopped"] * 3
        assert (run.succeed(count=4)["cluster"]["state"], states()) == ("up", ["running"] * 4)
        run.succeed(state="absent")
    assert states() == ["terminated"] * 4
    assert [one["GroupName"] for one in ec2.describe_security_groups()["SecurityGroups"]] == ["default"]
    assert ec2.describe_volumes()["Volumes"] == []
