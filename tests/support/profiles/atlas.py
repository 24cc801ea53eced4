from .base import Profile, copy_record


class Atlas(Profile):
    cloud = "fluidstack"
    spec = {"accelerators": "H100-SXM:8"}
    node_price = None
    create = r"^POST /api/v1alpha1/instances$"
    list = r"^GET /api/v1alpha1/instances$"
    delete = r"^DELETE /api/v1alpha1/instances/"
    offers = r"/instance-types$"
    token = r"^POST /oauth/token$"
    reads_of_a_second_run = 6  # The token, the regions, and the projects and instances of each of two.
    requests_per_listing = 2
    moves_expiry = False
    lists_images = False

    def connection(self, emulator, folder):
        return {
            "fluidstack_endpoint": emulator.endpoint,
            "fluidstack_client_id": emulator.issuer.client_id,
            "fluidstack_client_secret": emulator.issuer.client_secret,
            "fluidstack_project": emulator.project_id,
        }

    def wrong_credentials(self, emulator, folder):
        return {"fluidstack_client_secret": "sk_wrong_123"}, "sk_wrong_123"

    def add_strangers(self, emulator, model):
        region, _ = model.order["home"]
        mark = {**model.order["tags"], "gpufleet-cluster": "train"}
        other_project = emulator.regions[region].add_project("theirs")
        for name, differences in {
            "train-head": {"tags": {}},
            model.name.replace("train-2", "train"): {"tags": None},
            "half-marked": {"tags": {key: value for key, value in mark.items() if key != "gpufleet-launch"}},
            "in-another-project": {"tags": mark, "home": (region, other_project)},
        }.items():
            copy_record(emulator, model, name).order = {**model.order, "filesystems": [], **differences}
        for name in ("train", "train-auto-data", "train-g1short-auto-data"):
            emulator.regions[region].add_filesystem(emulator.project_id, name, "1Gi")

    def first_rank(self, record):
        return int(record.order["tags"]["gpufleet-rank"])

    def raise_mark_format(self, emulator, record):
        record.order["tags"]["gpufleet-format"] = "2"


PROFILE = Atlas()
