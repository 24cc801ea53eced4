from .base import Profile


class FluidStack(Profile):
    cloud = "fluidstack"
    spec = {"accelerators": "H100-SXM:8"}
    node_price = 18.32
    create = r"^POST /instances$"
    list = r"^GET /instances$"
    delete = r"^DELETE /instances/"
    offers = r"configurations$"
    save_key = r"^POST /ssh_keys$"
    reads_of_a_second_run = 3
    requests_per_listing = 3
    pages_by_number = True
    moves_expiry = False


PROFILE = FluidStack()
