from gpufleet_sandbox.clouds.base import Record


class Profile:
    cloud: str  # As `clouds` names it.
    # Must leave exactly one offer, of 8 H100s a node, for 1 to 4 nodes.
    spec: dict
    node_price: float | None
    login_user = "ubuntu"
    expiry_enforced_by = "reaper"

    # Regular expressions over `METHOD /path`.
    create: str
    list: str  # The list of nodes, without which the driver can do nothing.
    delete: str
    offers: str  # Without which there are no offers.
    save_key = None  # Where keys are saved in the account.
    token = None  # Requests that are no writes, although they are not GETs.

    reads_of_a_second_run: int  # At most, with a fresh driver.
    requests_per_listing = 1  # That match `list`.
    has_retry_token = False  # A create may be sent again at once, and makes nothing twice.
    pages_by_number = False
    has_failed_state = True  # The emulator's `failed` is a status in which a node stays listed.
    resizes = True
    lists_images = True  # So that an unknown image is refused without a create.
    moves_expiry = True
    # Bodies that are JSON but cannot be a list of nodes. An API that leaves empty lists out must accept {}.
    garbled_lists = ({}, [{}])

    def connection(self, emulator, folder):
        """The options that reach the emulator."""
        return {f"{self.cloud}_endpoint": emulator.endpoint, f"{self.cloud}_api_key": emulator.api_key}

    def wrong_credentials(self, emulator, folder):
        """Options that the emulator turns down, and the secret in them."""
        return {f"{self.cloud}_api_key": "sk_wrong_123"}, "sk_wrong_123"

    def is_read(self, request):
        return request.method == "GET"

    def prepare_sweep(self, emulator):
        """Spare the sweep requests that only repeat others, since its time grows with the square of their number."""

    def add_strangers(self, emulator, model):
        """Machines of other people's that look like the cluster `train`. `model` is a node of `train-2`."""
        for name in ("train", "train-head", "train-g1short", "", model.name.replace("train-2", "train").upper()):
            copy_record(emulator, model, name)

    def first_rank(self, record):
        """From the emulator's own record, with no help from the driver."""
        return int(record.name.rpartition("-")[2])

    def forget(self, emulator, record):
        """Drop a record that is gone, as the cloud does in time."""
        del emulator.records[record.id]

    def raise_mark_format(self, emulator, record):
        record.name = record.name.replace("-g1", "-g2")

    def make_never_ran(self, emulator, record):
        """Needed with `has_failed_state`."""
        record.started_at, record.status = None, emulator.failed

    def preempt(self, emulator, record):
        """Take a node away as the cloud does, for good."""
        emulator.set_status(record, emulator.gone)

    def sell_out(self, emulator):
        """Leave no stock for one more node."""
        emulator.stock = dict.fromkeys(emulator.stock, 0)


def copy_record(emulator, record, name):
    """A machine like `record` that somebody else made."""
    copy = Record(f"copy-{len(emulator.records)}", name, record.status, record.pool, record.gpus, 0, record.order)
    copy.machines, copy.started_at, copy.size = record.machines, record.started_at, record.size
    emulator.records[copy.id] = copy
    return copy
