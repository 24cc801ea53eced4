"""Making an image of a cluster's head, and deleting one."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.errors import FleetError, Kind
from ..driver import Driver, Step
from ..model import marks
from ..model.cluster import Image, State
from . import resources
from .all_clouds import read_all_clouds
from .existing import find_cluster
from .run import Run, Waiter


def ensure_image(run: Run, drivers: Sequence[Driver], name: str) -> Image | None:
    """`run.request` names the cluster. The image outlives it, so the cluster is needed only while there is none."""
    found = read_all_clouds(
        [driver for driver in drivers if driver.capabilities.makes_images], lambda one: one.images(name)
    )
    for driver, images in found.answers.items():
        if made := [image for image in images if image.mark and image.mark.cluster == run.request.name]:
            return made[0] if run.check_mode else _await_ready(run.waiter(driver), name)

    driver, units = find_cluster(run, drivers, "make an image of")
    if not driver.capabilities.makes_images:
        raise FleetError(Kind.UNSUPPORTED, "it cannot make images", "Set nodes up with a playbook.", cloud=driver.name)
    if driver not in found.answers:
        found.complete()
    if found.answers[driver]:
        problem = f"there is an image {name} that was not made from {run.request.name}"
        raise FleetError(Kind.CONFLICT, problem, "Choose another name.", cloud=driver.name)
    heads = [unit for unit in units if unit.mark.rank == 0]
    if len(heads) != 1 or heads[0].state not in (State.RUNNING, State.STOPPED):
        problem = f"{run.request.name} needs exactly one head, running or stopped"
        raise FleetError(Kind.CONFLICT, problem, "See what status shows.", cloud=driver.name)
    waiter = run.waiter(driver)
    resources.take(waiter, driver.imaging(heads[0], name, marks.Mark(run.request.name, run.launch_id)))
    return None if run.check_mode else _await_ready(waiter, name)


def _await_ready(waiter: Waiter, name: str) -> Image:
    for images in waiter.answers(lambda: waiter.driver.images(name)):
        for image in images:
            if image.mark and image.state is State.RUNNING:
                return image
            if image.mark and image.state is State.FAILED:
                next_step = "Remove it with state absent, and run again."
                raise FleetError(Kind.UNAVAILABLE, f"the image {name} failed", next_step, cloud=waiter.driver.name)
        waiter.status(f"waiting for the image {name}")
    raise waiter.timeout(f"see the image {name} ready")


def ensure_no_image(run: Run, drivers: Sequence[Driver], name: str) -> None:
    found = read_all_clouds(
        [driver for driver in drivers if driver.capabilities.makes_images], lambda one: one.images(name)
    )
    for driver, images in found.answers.items():
        for image in images:
            if image.mark is None or image.mark.format > marks.FORMAT:
                run.warn(f"{driver.name} has an image {name} that this gpufleet.cloud did not make. It stays.")
            else:
                resources.take(run.waiter(driver), _deletion(driver, image))
    found.complete()


def _deletion(driver: Driver, image: Image) -> Step:
    return Step(f"remove image {image.name}", lambda: driver.delete_image(image))
