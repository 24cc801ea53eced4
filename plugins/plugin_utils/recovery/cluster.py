"""A recovered job's cluster, as its cloud shows it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict

from ...module_utils.base.clock import Clock
from ...module_utils.base.errors import FleetError, Kind
from ...module_utils.base.values import Json
from ...module_utils.driver import Driver
from ...module_utils.entry import registry
from ...module_utils.model.cluster import Hardware, Place, State, Unit, cluster_size, live
from ...module_utils.model.marks import Mark
from ...module_utils.reconciler import changes, operations, view
from ...module_utils.reconciler.all_clouds import account_of, check_account, read_all_clouds
from ...module_utils.reconciler.deletion.guard import KeepError, Reason
from ...module_utils.reconciler.plan import refuse_duplicates
from ...module_utils.reconciler.run import Run
from ...module_utils.spec.request import Request
from .record import Home, Node


def nodes_of(units: Sequence[Unit]) -> list[Node]:
    return [
        Node(node_id, name, rank, unit.cloud_id, unit.mark.launch_id)
        for unit in live(list(units))
        for node_id, name, rank in zip(unit.node_ids, unit.node_names, unit.ranks, strict=True)
    ]


def unit_of(node: Node, units: Sequence[Unit]) -> Unit | None:
    return next((unit for unit in units if node.id in unit.node_ids), None)


def hourly_cost(units: Sequence[Unit]) -> float | None:
    """None if a running node has no price."""
    if any(unit.hourly_cost is None and unit.state is State.RUNNING for unit in units):
        return None
    return sum(unit.hourly_cost or 0 for unit in live(list(units)))


class Cluster:
    def __init__(self, name: str, connection: Json, clock: Clock, show: Callable[[str], None]) -> None:
        self.name = name
        self._connection, self._clock, self._show = connection, clock, show
        self._drivers: list[Driver] = []
        self._unused: list[str] = []
        self._checked_accounts: set[str] = set()

    def _connect(self) -> list[Driver]:
        # An attempt may have rented on an opt-in cloud meanwhile, and so have brought it into use.
        unused = registry.dormant(self._connection, self.name)
        if not self._drivers or set(self._unused) - set(unused):
            self._drivers = registry.connect(self._connection, self._clock, self.name, tolerant=True)
            self._unused = unused
        return self._drivers

    def _run(self, reason: Reason | None = None, only_launch: str | None = None) -> Run:
        request = Request(self.name, "absent", only_launch=only_launch)
        return Run(request, self._clock, False, lambda line: self._show(f"  {line}"), reason)

    def _driver(self, cloud: str) -> Driver:
        if driver := next((one for one in self._connect() if one.name == cloud), None):
            return driver
        problem = f"the job's cluster is on {cloud}, which this run does not use"
        raise FleetError(Kind.AUTH, problem, "Give it that cloud's credentials, and list it in cluster_clouds.")

    def _driver_at(self, home: Home) -> Driver:
        """Seen from another account, every node would seem lost."""
        driver = self._driver(home.cloud)
        if home.account and home.account not in self._checked_accounts:
            check_account(driver, {home.cloud: home.account})
            self._checked_accounts.add(home.account)
        return driver

    def units_at(self, home: Home) -> list[Unit]:
        return self._run().observe(self._driver_at(home))

    def units_anywhere(self) -> list[Unit]:
        found = read_all_clouds(self._connect(), self._run().observe)
        units = [unit for units in found.answers.values() for unit in units]
        if not live(units):
            found.complete()
        return units

    def home_of(self, units: Sequence[Unit]) -> Home:
        standing = live(list(units))
        refuse_duplicates([unit for unit in standing if unit.is_ready])
        model = standing[0]
        driver, hardware = self._driver(model.place.cloud), model.hardware or Hardware("")
        like = driver.inherit(Request(self.name), model)
        is_sized = not hardware.gpu
        options = {
            "instance_type": hardware.instance_type,
            "accelerators": hardware.gpu and f"{hardware.gpu}:{hardware.gpu_count:g}",
            "cpus": is_sized and hardware.cpus and f"{hardware.cpus:g}",
            "memory": is_sized and hardware.memory and f"{hardware.memory:g}",
            "spot": hardware.spot,
            "image": like.image,
            "disk_size": like.disk_size and str(like.disk_size),
            "disk_tier": like.disk_tier,
            "network_tier": like.network_tier,
            "labels": dict(like.labels),
            "owner": driver.capabilities.labels and model.owner,
            "volumes": [{key: one for key, one in asdict(mount.volume).items() if one} for mount in model.mounts],
        }
        return Home(
            driver.name,
            account_of(driver),
            model.place.region,
            model.place.zone,
            cluster_size(standing),
            hardware.spot,
            any(mount.volume.type == "network" for mount in model.mounts),
            {name: value for name, value in options.items() if value},
        )

    def was_deleted(self, node: Node, home: Home) -> bool:
        """By a person, as far as the cloud tells."""
        mark, place = Mark(self.name, node.launch_id, node.rank), Place(home.cloud, home.region, home.zone)
        unit = Unit(node.cloud_id, mark, place, State.TERMINATING, hardware=Hardware("", spot=home.spot))
        return self._driver_at(home).was_deleted(unit)

    def describe(self, units: Sequence[Unit]) -> Json:
        standing = live(list(units))
        driver = self._driver(standing[0].place.cloud) if standing else None
        return view.cluster(self.name, standing, driver, account_of(driver) if driver else None)

    def remove(self, home: Home, cloud_ids: Collection[str], reason: Reason) -> str | None:
        """Gives why the nodes were kept, if they were."""
        run, driver = self._run(reason), self._driver_at(home)
        chosen = [unit for unit in run.observe(driver) if unit.cloud_id in cloud_ids]
        try:
            changes.apply(run.waiter(driver, reason), changes.REMOVE, chosen)
        except KeepError as why:
            return str(why)
        return None

    def tear_down(self, reason: Reason, only_launch: str | None = None) -> Json:
        """The result of the cluster module."""
        return operations.converge(self._run(reason, only_launch), self._connect())
