import copy

from .base import Profile, copy_record


class Aws(Profile):
    cloud = "aws"
    spec = {"accelerators": "H100:8", "infra": ["aws/us-east-1/us-east-1a"]}
    node_price = 55.04
    create = r"^POST /ec2/RunInstances/"
    list = r"^POST /ec2/DescribeInstances/"
    delete = r"^POST /ec2/TerminateInstances/"
    offers = r"^POST /ec2/DescribeInstanceTypeOfferings/"
    token = r"^POST /\w+/(Describe|Get)\w+/"
    reads_of_a_second_run = 5  # The regions, the instances in each of two, the rules and the account.
    requests_per_listing = 2
    has_retry_token = True
    has_failed_state = False
    garbled_lists = (
        {},
        b"",
        b"<DescribeInstancesResponse><requestId>1</requestId></DescribeInstancesResponse>",
        b"<DescribeInstancesResponse><reservationSet><item/></reservationSet></DescribeInstancesResponse>",
        b"<DescribeInstancesResponse><reservationSet>",
        b"<Response><reservationSet/></Response>",
    )

    def connection(self, emulator, folder):
        key = emulator.identity.own_key
        return {"aws_endpoint": emulator.endpoint, "aws_access_key_id": key.id, "aws_secret_access_key": key.secret}

    def wrong_credentials(self, emulator, folder):
        return {"aws_secret_access_key": "sk_wrong_123"}, "sk_wrong_123"

    def is_read(self, request):
        return request.path.split("/")[2].startswith(("Describe", "Get"))

    def prepare_sweep(self, emulator):
        del emulator.regions[1:]

    def add_strangers(self, emulator, model):
        tags = model.order["tags"] | {"gpufleet-cluster": "train", "Name": "train"}
        halves = [{key: one for key, one in tags.items() if key != f"gpufleet-{lost}"} for lost in ("launch", "ranks")]
        for theirs in (
            {},
            {"Name": "train"},
            *halves,
            tags | {"gpufleet-cluster": "TRAIN"},
            {"ray-cluster-name": "train"},
        ):
            add_instance(emulator, model, theirs)

    def first_rank(self, record):
        return int(record.order["tags"]["gpufleet-ranks"].split(",")[record.order["launch_index"]])

    def raise_mark_format(self, emulator, record):
        record.order["tags"]["gpufleet-format"] = "2"

    def preempt(self, emulator, record):
        record.order["end"] = "Server.InternalError: Internal error on the host"
        super().preempt(emulator, record)


def add_instance(emulator, model, tags):
    """An instance like `model` that somebody else made."""
    instance = copy_record(emulator, model, tags.get("Name", ""))
    instance.order = copy.deepcopy(model.order) | {"tags": tags, "launch": f"r-{instance.id}", "groups": []}
    return instance


PROFILE = Aws()
