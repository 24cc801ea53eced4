from gpufleet_sandbox.clouds.oci import auth

from .base import Profile, copy_record


class Oci(Profile):
    cloud = "oci"
    spec = {"accelerators": "H100:8"}
    node_price = 80
    login_user = "opc"
    create = r"^POST /20160918/instances$"
    list = r"^GET /20160918/instances$"
    delete = r"^DELETE /20160918/instances/"
    offers = r"^GET /20160918/shapes$"
    token = r"/computeCapacityReports$|/v1/x509$"
    # The regions, the instances in each of two, three lists for the addresses, and the rules.
    reads_of_a_second_run = 7
    requests_per_listing = 2
    has_retry_token = True
    has_failed_state = False

    def connection(self, emulator, folder):
        return {"oci_endpoint": emulator.endpoint, "oci_config_file": emulator.credentials(folder)["OCI_CONFIG_FILE"]}

    def wrong_credentials(self, emulator, folder):
        token = auth.Auth(emulator.now).issue_token()
        (folder / "token").write_text(token)
        return {"oci_security_token_file": str(folder / "token")}, token

    def prepare_sweep(self, emulator):
        del emulator.regions[1:]

    def add_strangers(self, emulator, model):
        tags = model.order["freeformTags"] | {"gpufleet-cluster": "train"}
        half_a_mark = {key: value for key, value in tags.items() if key != "gpufleet-launch"}
        for theirs in (None, {}, half_a_mark, tags | {"gpufleet-cluster": "TRAIN"}, {"ray-cluster-name": "train"}):
            stranger = copy_record(emulator, model, model.name.replace("train-2", "train"))
            stranger.order = model.order | {"freeformTags": theirs}

    def first_rank(self, record):
        return int(record.order["freeformTags"]["gpufleet-rank"])

    def raise_mark_format(self, emulator, record):
        record.order["freeformTags"]["gpufleet-format"] = "2"


PROFILE = Oci()
