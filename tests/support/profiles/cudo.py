import copy

from .base import Profile, copy_record


class Cudo(Profile):
    cloud = "cudo"
    spec = {"accelerators": "H100-SXM:8"}
    node_price = 8 * 2.79 + 96 * 0.0025 + 384 * 0.0035 + 100 * 0.0001 + 0.005
    login_user = "root"
    expiry_enforced_by = "cloud"
    create = r"^POST /v1/projects/[^/]+/vm$"
    list = r"^GET /v1/projects/[^/]+/vms$"
    delete = r"/terminate$"
    offers = r"/machine-types$"
    reads_of_a_second_run = 3
    has_retry_token = True
    garbled_lists = ([{}], {"VMs": [{}]}, {"VMs": {}}, {"message": "Back soon"}, b"")

    def connection(self, emulator, folder):
        return super().connection(emulator, folder) | {"cudo_project": emulator.project.id}

    def add_strangers(self, emulator, model):
        half_a_mark = {"gpufleet-cluster": "train", "gpufleet-rank": "0"}
        names = {"train": {}, "train-head": {}, "train-1": half_a_mark, model.id.replace("train-2", "train"): {}}
        for name, metadata in names.items():
            add_vm(emulator, model, name, metadata)
        group = {"dataCenterId": model.order["dataCenterId"], "description": "train", "rules": []}
        emulator.project.groups["train"] = {"id": "train", **group}

    def first_rank(self, record):
        return int(record.order["metadata"]["gpufleet-rank"])

    def raise_mark_format(self, emulator, record):
        record.order["metadata"]["gpufleet-format"] = "2"


def add_vm(emulator, model, vm_id, metadata):
    """A VM like `model` that somebody else made."""
    vm = emulator.records.pop(copy_record(emulator, model, vm_id).id)
    vm.id, vm.order = vm_id, copy.deepcopy(model.order) | {"metadata": metadata, "securityGroupIds": []}
    emulator.records[vm_id] = vm
    return vm


PROFILE = Cudo()
