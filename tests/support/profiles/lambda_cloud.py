from .base import Profile, copy_record


class Lambda(Profile):
    cloud = "lambda"
    spec = {"accelerators": "H100-SXM:8"}
    node_price = 23.92
    create = r"^POST /api/v1/instance-operations/launch$"
    list = r"^GET /api/v1/instances$"
    delete = r"/terminate$"
    offers = r"/instance-types$"
    save_key = r"^POST /api/v1/ssh-keys$"
    reads_of_a_second_run = 1
    has_failed_state = False
    garbled_lists = ({}, [], {"data": {}}, {"data": [{}]}, {"data": None})

    def add_strangers(self, emulator, model):
        tags = model.order["tags"] | {"gpufleet-cluster": "train"}
        half_a_mark = {key: value for key, value in tags.items() if key != "gpufleet-launch"}
        for theirs in ({}, half_a_mark, tags | {"gpufleet-cluster": "TRAIN"}):
            stranger = copy_record(emulator, model, model.name.replace("train-2", "train"))
            stranger.order = model.order | {"tags": theirs, "firewall_rulesets": []}
        ruleset = next(iter(emulator.rulesets.values()))
        emulator.rulesets["theirs"] = ruleset | {"id": "theirs", "name": "train"}

    def first_rank(self, record):
        return int(record.order["tags"]["gpufleet-rank"])

    def raise_mark_format(self, emulator, record):
        record.order["tags"]["gpufleet-format"] = "2"


PROFILE = Lambda()
