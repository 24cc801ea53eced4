"""A small API through which the sandboxed command reads the ledger and injects faults."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping

from .clouds.base import Emulator, Record
from .clouds.server import ApiError, Fault, Reply, Request, Service
from .nodes.base import SandboxError


def set_stock(clouds: Mapping[str, Emulator], pool: str, gpus: int) -> None:
    pools = {f"{cloud.name}/{name}".lower(): (cloud, name) for cloud in clouds.values() for name in cloud.stock}
    if pool.lower() not in pools:
        raise SandboxError(f"there is no stock named {pool}. Choose from: {', '.join(sorted(pools))}")
    cloud, name = pools[pool.lower()]
    cloud.stock[name] = gpus


def ranks_of(record: Record, cluster: str) -> range:
    """By the marks that docs/stored-data.md describes: in labels, or else in the name."""
    order = json.dumps(record.order, default=str)
    labels = dict(re.findall(r'"gpufleet-(cluster|rank|ranks)": "([^"]*)"', order))
    if named := re.fullmatch(r"(.+)-g[1-9][0-9a-z]{13}(?:-([0-9]+))?", record.name):
        labels = {"cluster": named[1], "rank": named[2] or "0"} | labels
    if labels.get("cluster") != cluster:
        return range(0)
    if "ranks" in labels:
        labels["rank"] = labels["ranks"].split(",")[record.order["launch_index"]]
    first = int(labels.get("rank") or record.name.rpartition("-")[2])
    return range(first, first + record.size)


class Control(Service):
    def __init__(self, clouds: Mapping[str, Emulator]) -> None:
        self._clouds = clouds
        routes: dict[str, Callable[..., Reply]] = {
            "GET /ledger": self._ledger,
            "GET /extras": self._extras,
            "PUT /stock/(.+)": self._stock,
            "POST /preempt/([a-z0-9-]+)/([0-9]{1,4})": self._preempt,
            f"POST /faults/({'|'.join(clouds)})": self._fault,
        }
        super().__init__(routes)

    def _ledger(self, _request: Request) -> Reply:
        rows = [
            {"cloud": cloud.name, "id": record.id, "name": record.name, "status": record.status}
            for cloud in self._clouds.values()
            for record in cloud.billing()
        ]
        return Reply(200, rows)

    def _extras(self, _request: Request) -> Reply:
        return Reply(200, [f"{cloud.name}: {extra}" for cloud in self._clouds.values() for extra in cloud.extras()])

    def _stock(self, request: Request, pool: str) -> Reply:
        try:
            set_stock(self._clouds, pool, int(request.body))
        except (SandboxError, TypeError, ValueError) as error:
            raise ApiError(400, {"message": str(error)}) from error
        return Reply(200, {})

    def _preempt(self, _request: Request, cluster: str, rank: str) -> Reply:
        for cloud in self._clouds.values():
            for record in cloud.billing():
                if int(rank) in ranks_of(record, cluster):
                    cloud.preempt(record)
                    return Reply(200, {"cloud": cloud.name, "id": record.id, "status": record.status})
        raise ApiError(404, {"message": f"the cluster {cluster} has no node of rank {rank}"})

    def _fault(self, request: Request, cloud: str) -> Reply:
        try:
            self._clouds[cloud].faults.append(Fault(**request.body))
        except TypeError as error:
            raise ApiError(400, {"message": str(error)}) from error
        return Reply(200, {})
