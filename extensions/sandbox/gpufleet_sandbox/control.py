"""A small API through which the sandboxed command reads the ledger and injects faults."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from .clouds.base import Emulator
from .clouds.server import ApiError, Fault, Reply, Request, Service
from .nodes.base import SandboxError


def set_stock(clouds: Mapping[str, Emulator], pool: str, gpus: int) -> None:
    pools = {f"{cloud.name}/{name}".lower(): (cloud, name) for cloud in clouds.values() for name in cloud.stock}
    if pool.lower() not in pools:
        raise SandboxError(f"there is no stock named {pool}. Choose from: {', '.join(sorted(pools))}")
    cloud, name = pools[pool.lower()]
    cloud.stock[name] = gpus


class Control(Service):
    def __init__(self, clouds: Mapping[str, Emulator]) -> None:
        self._clouds = clouds
        routes: dict[str, Callable[..., Reply]] = {
            "GET /ledger": self._ledger,
            "GET /extras": self._extras,
            "PUT /stock/(.+)": self._stock,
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

    def _fault(self, request: Request, cloud: str) -> Reply:
        try:
            self._clouds[cloud].faults.append(Fault(**request.body))
        except TypeError as error:
            raise ApiError(400, {"message": str(error)}) from error
        return Reply(200, {})
