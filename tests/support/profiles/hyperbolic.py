from .base import Profile


class Hyperbolic(Profile):
    cloud = "hyperbolic"
    spec = {"accelerators": "H100-SXM:8"}
    node_price = 19.92
    create = r"^POST /v2/on-demand/rentals$"
    list = r"^GET /v2/on-demand/rentals/active$"
    delete = r"/terminate$"
    offers = r"rental-options$"
    save_key = r"^POST /v2/ssh-keys$"
    reads_of_a_second_run = 2
    pages_by_number = True
    resizes = False

    def first_rank(self, record):
        return 0


PROFILE = Hyperbolic()
