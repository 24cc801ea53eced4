"""The parts of the driver interface that neither real cloud uses: bulk creates, operations and networks."""

from dataclasses import replace

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError, Kind
from ansible_collections.gpufleet.cloud.plugins.module_utils.driver import (
    Capabilities,
    Driver,
    Preparation,
    Receipt,
    Step,
)
from ansible_collections.gpufleet.cloud.plugins.module_utils.model.cluster import (
    Hardware,
    Host,
    Offer,
    Place,
    Resource,
    State,
)
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import listing, operations
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.run import Run
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import parse_lifecycle
from emulated import FastClock, public_key


class BulkCloud(Driver):
    """Names no node in its answers, and tells of failure only through the operation."""

    name = "bulk"
    capabilities = Capabilities(max_name_length=24, batch_size=4)

    def __init__(self):
        self.clock = FastClock()
        self.machines, self.networks, self.batches, self.full_zones = {}, {}, [], set()
        self.network_is_busy_until = 0

    def later(self, seconds, finish):
        due = self.clock.now() + seconds
        return lambda: self.clock.now() >= due and (finish(), True)[1]

    def identities(self):
        return ("project",)

    def units(self, cluster):
        return list(self.machines.values())

    def offers(self, request):
        return [
            Offer(Place("bulk", "north", zone), Hardware("cpu-4", cpus=4, memory=16), price)
            for zone, price in (("a", 1), ("b", 2))
        ]

    def unsupported_reason(self, request, offer):
        return None

    def prepare(self, order, units):
        place = order.offer.place
        if place.zone in self.networks:
            return Preparation()
        network = Resource("network", place.zone, order.mark(0), place)
        step = Step("make a network", lambda: self.later(20, lambda: self.networks.update({place.zone: network})))
        return Preparation([step])

    def create(self, order):
        zone = order.offer.place.zone
        assert zone in self.networks
        self.batches.append(order.ranks)

        def finish():
            if zone in self.full_zones and order.ranks[0] == 0:
                raise FleetError(Kind.CAPACITY, "the zone is full", cloud="bulk")
            for rank in order.ranks:
                unit = order.pending_unit(f"vm-{rank}", rank)
                self.machines[unit.cloud_id] = replace(unit, state=State.RUNNING, hosts=(Host("127.0.0.1", 22, "me"),))

        return Receipt(operation=self.later(100 + 50 * order.ranks[0], finish))

    def terminate(self, unit):
        self.network_is_busy_until = self.clock.now() + 60
        return self.later(10, lambda: self.machines.pop(unit.cloud_id))

    def resources(self, cluster):
        return list(self.networks.values())

    def delete_resource(self, resource):
        if self.clock.now() < self.network_is_busy_until:
            raise FleetError(Kind.CONFLICT, "the network is in use", cloud="bulk")
        del self.networks[resource.cloud_id]

    def converge(self, check=False, **params):
        request = parse_lifecycle({"name": "train", "state": "present", "ssh_public_keys": public_key(), **params}, 0)
        result = operations.converge(Run(request, self.clock, check), [self])
        assert not result.get("failed"), result["msg"]
        self.clock.sleep(1)
        return result


@pytest.fixture
def cloud():
    return BulkCloud()


def test_nodes_are_made_in_batches_after_the_network_and_removed_before_it(cloud):
    assert len(cloud.converge(check=True, count=6)["actions"]) == 2
    assert (cloud.networks, cloud.batches) == ({}, [])
    assert len(cloud.converge(count=6)["created"]) == 6
    assert cloud.batches == [(0, 1, 2, 3), (4, 5)]
    assert not cloud.converge()["changed"]
    cloud.converge(state="absent", workers_only=True)
    assert list(cloud.networks) == ["a"]
    cloud.converge(state="absent")
    assert (cloud.machines, cloud.networks) == ({}, {})


def test_a_rollback_outwaits_operations_still_running_and_takes_the_network(cloud):
    cloud.full_zones = {"a"}
    result = cloud.converge(count=6)
    assert [(attempt["zone"], attempt["outcome"]) for attempt in result["attempts"]] == [
        ("a", "capacity"),
        ("b", "launched"),
    ]
    assert ({unit.place.zone for unit in cloud.machines.values()}, list(cloud.networks)) == ({"b"}, ["b"])
    assert len(result["created"]) == 6


def test_ids_are_new_although_the_cloud_reuses_its_own(cloud):
    (old,) = cloud.converge()["created"]
    result = cloud.converge(replace=[old])
    assert (result["cluster"]["nodes"][0]["cloud_id"], result["removed"]) == ("vm-0", [old])
    assert result["created"] != [old]


def test_leftovers_are_listed_and_a_data_disk_outlives_the_cluster(cloud):
    cloud.converge()
    cloud.networks["data"] = replace(cloud.networks["a"], kind="disk", cloud_id="data", outlives_cluster=True)
    assert listing.describe([cloud], None, 0)["leftovers"] == []
    cloud.converge(state="absent")
    assert [one["cloud_id"] for one in listing.describe([cloud], None, 0)["leftovers"]] == ["data"]


def test_a_clean_up_goes_on_past_a_failure_and_shows_every_error(cloud, monkeypatch):
    cloud.converge()
    network = cloud.networks["a"]
    cloud.networks = {name: replace(network, kind=f"{name} rule", cloud_id=name) for name in "xyz"}
    cloud.network_is_busy_until = 0

    def delete_only_y(resource):
        if resource.cloud_id != "y":
            raise FleetError(Kind.AUTH, f"{resource.cloud_id} is protected", cloud="bulk")
        del cloud.networks["y"]

    monkeypatch.setattr(cloud, "delete_resource", delete_only_y)
    result = operations.converge(Run(parse_lifecycle({"name": "train", "state": "absent"}, 0), cloud.clock), [cloud])
    assert (cloud.machines, list(cloud.networks)) == ({}, ["x", "z"])
    assert result["msg"] == "2 things went wrong:\n  bulk: x is protected.\n  bulk: z is protected."
