"""Runs in SkyPilot's own environment: its FluidStack provisioner, pointed at the emulator."""

import os
import sys
import time
from pathlib import Path

os.environ["SKYPILOT_DISABLE_USAGE_COLLECTION"] = "1"

from sky.provision import common
from sky.provision.fluidstack import fluidstack_utils, instance


def main(step: str, count: str, timing_file: str) -> None:
    fluidstack_utils.ENDPOINT = os.environ["GPUFLEET_FLUIDSTACK_ENDPOINT"] + "/"
    key_file = Path.home() / ".fluidstack/api_key"
    key_file.parent.mkdir(exist_ok=True)
    key_file.write_text(os.environ["FLUIDSTACK_API_KEY"])
    node = {"InstanceType": "H100_SXM5_80GB::8", "AuthorizedKey": (Path.home() / ".ssh/id_ed25519.pub").read_text()}
    config = common.ProvisionConfig({}, {}, {}, node, int(count), {}, True, None)
    started = time.monotonic()
    if step == "launch":
        instance.run_instances("CANADA", "bench", "bench", config)
    else:
        instance.terminate_instances("bench")
    Path(timing_file).write_text(str(time.monotonic() - started))


main(*sys.argv[1:])
