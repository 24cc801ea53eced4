"""Rewrites the tables in the docs that say what each cloud can do, from what the drivers declare.

Run it as `make docs`. A test fails while a table is out of date.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.aws.driver import Aws
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.cudo.driver import Cudo
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.fluidstack.atlas import FluidStackAtlas
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.fluidstack.platform import FluidStackPlatform
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.gcp.driver import Gcp
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.hyperbolic.driver import Hyperbolic
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.lambda_cloud.driver import Lambda
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.oci.driver import Oci
from ansible_collections.gpufleet.cloud.plugins.module_utils.driver import Capabilities, Ports

ROOT = Path(__file__).resolve().parents[1]
START, END = "<!-- capabilities -->", "<!-- end of capabilities -->"
TABLE = re.compile(f"{START}.*?{END}", re.DOTALL)
# A page has one table for each of its APIs, in this order.
PAGES = {
    "gcp": {"GCP": Gcp.capabilities},
    "oci": {"OCI": Oci.capabilities},
    "cudo": {"Cudo": Cudo.capabilities},
    "fluidstack": {
        "FluidStack Atlas": FluidStackAtlas.capabilities,
        "FluidStack Platform": FluidStackPlatform.capabilities,
    },
    "hyperbolic": {"Hyperbolic": Hyperbolic.capabilities},
    "aws": {"AWS": Aws.capabilities},
    "lambda": {"Lambda": Lambda.capabilities},
}
PORTS = {Ports.NONE: "On the node", Ports.LAUNCH_ONLY: "Fixed at launch", Ports.UPDATABLE: "Yes"}
ROWS: dict[str, Callable[[Capabilities], object]] = {
    "Stop and resume": lambda can: can.stop,
    "`spot`": lambda can: can.spot,
    "Private network": lambda can: can.private_network,
    "Cloud firewall": lambda can: PORTS[can.ports],
    "`network_tier: best`": lambda can: can.fast_network,
    "`volumes`": lambda can: can.volumes,
    "Cloud enforces `ttl`": lambda can: can.cloud_side_expiry,
}
DETAILS: dict[str, Callable[[Capabilities], object]] = {
    "Expiry can move": lambda can: can.rewritable_marks,
    "Remembers its size": lambda can: can.remembers_size,
    "Stopped nodes bill": lambda can: can.stopped_billing.value.capitalize() if can.stop else "-",
    "Choice of `image`": lambda can: can.images,
    "The `image` module": lambda can: can.makes_images,
    "`disk_size`": lambda can: can.disk_size,
    "`disk_tier`": lambda can: ", ".join(can.disk_tiers) or False,
    "`labels`, `owner`": lambda can: can.labels,
    "`expect_account`": lambda can: can.tells_account,
    "SSH keys": lambda can: can.max_ssh_keys or "Several",
    "Longest name": lambda can: can.max_name_length,
    "Default `wait_timeout`": lambda can: f"{can.wait_timeout} s",
}


def table(clouds: Mapping[str, Capabilities], rows: Mapping[str, Callable[[Capabilities], object]]) -> str:
    def cell(value: object) -> str:
        return ("Yes" if value else "No") if isinstance(value, bool) else str(value)

    lines = [["", *clouds], *([name, *(cell(read(can)) for can in clouds.values())] for name, read in rows.items())]
    text = [f"| {' | '.join(line)} |\n" for line in lines]
    return text[0] + "|---" * len(lines[0]) + "|\n" + "".join(text[1:])


def filled(path: Path, tables: list[str]) -> str:
    pieces = TABLE.split(path.read_text())
    slots = zip(pieces[:-1], tables, strict=True)
    return "".join(f"{before}{START}\n\n{text}\n{END}" for before, text in slots) + pieces[-1]


def pages() -> dict[Path, str]:
    """Each page's text as it should be."""
    tables = {ROOT / "README.md": [table({api: can for apis in PAGES.values() for api, can in apis.items()}, ROWS)]}
    for page, apis in PAGES.items():
        tables[ROOT / f"docs/clouds/{page}.md"] = [table({api: can}, ROWS | DETAILS) for api, can in apis.items()]
    return {path: filled(path, texts) for path, texts in tables.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
