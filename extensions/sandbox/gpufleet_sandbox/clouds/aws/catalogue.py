"""Regions and instance types. The types are real, and every region has the prices of us-east-1."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Those that every account has.
REGIONS = [
    *("us-east-1", "us-west-2", "us-east-2", "us-west-1", "ca-central-1", "sa-east-1"),
    *("eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3"),
    *("ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-south-1", "ap-southeast-1", "ap-southeast-2"),
]
LOCAL_ZONE = "us-east-1-atl-1a"
SPOT_SHARE = 0.4


@dataclass(frozen=True)
class InstanceType:
    name: str
    gpu: str
    architecture: str
    gpus: float
    gpu_mib: int
    vcpus: int
    memory_gib: int
    efa_cards: int
    network_cards: int
    ssds: int
    ssd_gb: int
    dollars: float | None

    @property
    def weight(self) -> int:
        """What it takes of the stock."""
        return int(self.gpus) or 1

    @property
    def quota_family(self) -> str:
        return self.name[0] if self.name[0] in "pg" else "standard"

    def zones(self, region: str) -> list[str]:
        """Where each type is, is our choice: the large ones in two zones of three."""
        local = [LOCAL_ZONE] * (region == REGIONS[0] and self.name == "g4dn.xlarge")
        return zones_of(region)[: 2 if self.name.startswith(("p", "trn")) else 3] + local

    def view(self) -> dict[str, Any]:
        gpu = {
            "name": self.gpu,
            "manufacturer": "Annapurna" if self.gpu.startswith("Trainium") else "NVIDIA",
            "count": int(self.gpus),
            "gpuPartitionSize": min(1.0, self.gpus),
            "memoryInfo": {"sizeInMiB": self.gpu_mib},
        }
        efa = {"maximumEfaInterfaces": self.efa_cards} if self.efa_cards else None
        return {
            "instanceType": self.name,
            "supportedUsageClasses": ["capacity-block"] * self.name.startswith("p") + ["on-demand", "spot"],
            "processorInfo": {"supportedArchitectures": [self.architecture]},
            "vCpuInfo": {"defaultVCpus": self.vcpus},
            "memoryInfo": {"sizeInMiB": self.memory_gib * 1024},
            "instanceStorageInfo": {"totalSizeInGB": self.ssds * self.ssd_gb} if self.ssds else None,
            "networkInfo": {"maximumNetworkCards": self.network_cards, "efaSupported": bool(efa), "efaInfo": efa},
            "gpuInfo": {"gpus": [gpu]} if self.gpu else None,
        }


def zones_of(region: str) -> list[str]:
    return [region + letter for letter in "abc"]


def _read(row: dict[str, str]) -> InstanceType:
    texts, gpus, dollars = (
        [row.pop(name) for name in ("name", "gpu", "architecture")],
        row.pop("gpus"),
        row.pop("dollars"),
    )
    numbers: dict[str, Any] = {name: int(value) for name, value in row.items()}
    return InstanceType(
        texts[0], texts[1], texts[2], float(gpus), dollars=float(dollars) if dollars else None, **numbers
    )


TYPES = {
    kind.name: kind
    for kind in map(_read, csv.DictReader(Path(__file__).with_name("instance_types.csv").read_text().splitlines()))
}
