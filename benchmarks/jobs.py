"""What a bucket and a container add to a job, on two full nodes."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
from collections.abc import Iterator

from gpufleet_sandbox import registry

from .measuring import Bench, Cost, median, open_bench, show

FILES, FILE_BYTES = 512, 4 << 20
SSH = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"


@contextlib.contextmanager
def _two_nodes() -> Iterator[Bench]:
    with open_bench("hyperbolic", kind="full", for_jobs=True) as bench:
        bench.cluster(count=2, accelerators="H100:8")
        run_job(bench)
        yield bench


def run_job(bench: Bench, **variables: object) -> Cost:
    job = {"cluster_name": "bench", "job_command": "true", **variables}
    return bench.run("ansible-playbook", "gpufleet.cloud.run", "-e", json.dumps(job))


def on_each(bench: Bench, script: str) -> Cost:
    (rental,) = bench.clouds["hyperbolic"].billing()
    return bench.run_at_once(
        f"{SSH} -p {one.ssh_port} ubuntu@127.0.0.1 {shlex.quote(script)}" for one in rental.machines
    )


def copy_against_rclone(runs: int) -> None:
    with _two_nodes() as bench:
        (bench.home / "data").mkdir()
        for number in range(FILES):
            (bench.home / f"data/{number}").write_bytes(os.urandom(FILE_BYTES))
        access = {"job_bucket_access": "s3"}
        upload = {"name": "bench", "source": str(bench.home / "data"), "mode": "COPY"}
        run_job(bench, job_file_mounts={"data": upload}, **access)
        url, key, secret = (
            bench.environment[f"AWS_{name}"] for name in ("ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
        )
        login = f"--s3-provider=Other --s3-endpoint={url} --s3-access-key-id={key} --s3-secret-access-key={secret}"
        bare, plain, copying = [], [], []
        for __ in range(runs):
            on_each(bench, "rm -r data; sync")
            bare.append(on_each(bench, f"rclone copy --quiet --transfers=16 --checkers=16 {login} :s3:bench data"))
            on_each(bench, "rm -r data; sync")
            plain.append(run_job(bench))
            copying.append(run_job(bench, job_file_mounts={"data": "s3://bench"}, **access))
    added = median(copying).seconds - median(plain).seconds
    show("Bare rclone copies 2 GiB to 2 nodes", median(bare))
    show("  a job without the bucket", median(plain))
    show("  with COPY", median(copying), f"adds {added / median(bare).seconds:.2f} times rclone's time")


def with_and_without_an_image(runs: int) -> None:
    image = f"{registry.OPEN}/tools"
    with _two_nodes() as bench:
        run_job(bench, job_image=image)
        plain, again, fresh = [], [], []
        for number in range(runs):
            plain.append(run_job(bench))
            again.append(run_job(bench, job_image=image))
            fresh.append(run_job(bench, job_image=image, job_remote_workdir=f"new-{number}"))
    show("A job on 2 nodes", median(plain))
    for name, costs in (
        ("  in a new container of a pulled image", fresh),
        ("  in the container of an earlier job", again),
    ):
        show(name, median(costs), f"adds {median(costs).seconds - median(plain).seconds:.1f} s")
