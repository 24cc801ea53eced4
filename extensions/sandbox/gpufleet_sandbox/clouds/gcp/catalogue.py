"""What the emulated project can rent: a sample of Google's range, at about its list prices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from .wire import Json

T = TypeVar("T")

IOWA, VIRGINIA, NETHERLANDS = "us-central1", "us-east4", "europe-west4"
PRICE_LEVELS = {IOWA: 1.0, VIRGINIA: 1.08, NETHERLANDS: 1.1}
ZONES = (f"{IOWA}-a", f"{IOWA}-b", f"{VIRGINIA}-a", f"{NETHERLANDS}-a")
COMPUTE_SERVICE, TPU_SERVICE = "6F81-5844-456A", "E000-3F24-B8AA"
SPOT_SHARE = 0.4


@dataclass(frozen=True)
class MachineType:
    cpus: int
    memory_gib: float
    gpu: str | None = None
    gpus: int = 0
    local_ssds: int = 0
    zones: tuple[str, ...] = ZONES
    is_arm: bool = False
    is_on_demand: bool = True


MACHINE_TYPES = {
    "e2-medium": MachineType(2, 4),
    "e2-highcpu-16": MachineType(16, 16),
    "e2-standard-2": MachineType(2, 8),
    "e2-standard-8": MachineType(8, 32),
    "n1-standard-2": MachineType(2, 7.5),
    "n1-standard-4": MachineType(4, 15),
    "n1-standard-16": MachineType(16, 60),
    "n1-highmem-64": MachineType(64, 416),
    "n2-standard-2": MachineType(2, 8),
    "n2-standard-32": MachineType(32, 128),
    "c4-standard-4": MachineType(4, 15),
    "t2a-standard-2": MachineType(2, 8, zones=ZONES[:2], is_arm=True),
    "g2-standard-4": MachineType(4, 16, "nvidia-l4", 1),
    "g2-standard-12": MachineType(12, 48, "nvidia-l4", 1),
    "g2-standard-24": MachineType(24, 96, "nvidia-l4", 2),
    "a2-highgpu-1g": MachineType(12, 85, "nvidia-tesla-a100", 1, zones=ZONES[:2]),
    "a2-ultragpu-8g": MachineType(96, 1360, "nvidia-a100-80gb", 8, 8, ZONES[:1]),
    "a3-highgpu-1g": MachineType(26, 234, "nvidia-h100-80gb", 1, 2, ZONES[:1], is_on_demand=False),
    "a3-highgpu-8g": MachineType(208, 1872, "nvidia-h100-80gb", 8, 16),
    "a3-megagpu-8g": MachineType(208, 1872, "nvidia-h100-mega-80gb", 8, 16, ZONES[2:]),
    "a3-ultragpu-8g": MachineType(224, 2952, "nvidia-h200-141gb", 8, 32, ZONES[:2], is_on_demand=False),
    "a4-highgpu-8g": MachineType(224, 3968, "nvidia-b200", 8, 32, ZONES[1:2], is_on_demand=False),
}
# GPUs for N1: their zones, and by count the most vCPUs that go with them.
ATTACHABLE = {
    "nvidia-tesla-t4": (ZONES, {1: 48, 2: 48, 4: 96}),
    "nvidia-tesla-v100": (ZONES[:1], {1: 12, 2: 24, 4: 48, 8: 96}),
}
QUOTA_METRICS = {
    "nvidia-l4": "NVIDIA_L4_GPUS",
    "nvidia-tesla-t4": "NVIDIA_T4_GPUS",
    "nvidia-tesla-v100": "NVIDIA_V100_GPUS",
    "nvidia-tesla-a100": "NVIDIA_A100_GPUS",
    "nvidia-a100-80gb": "NVIDIA_A100_80GB_GPUS",
}
# By the start of a machine type's name.
DISK_TYPES: dict[str, tuple[str, ...]] = {
    "a3-highgpu": ("pd-balanced", "pd-ssd", "hyperdisk-balanced", "hyperdisk-extreme", "hyperdisk-ml"),
    **dict.fromkeys(("a3-", "a4-", "c4-"), ("hyperdisk-balanced", "hyperdisk-extreme", "hyperdisk-ml")),
    "g2-": ("pd-balanced", "pd-ssd", "hyperdisk-ml"),
    "": ("pd-standard", "pd-balanced", "pd-ssd", "pd-extreme"),
}
LOCAL_SSD_COUNTS: dict[str, tuple[int, ...]] = {
    "n1-": (1, 2, 3, 4, 5, 6, 7, 8, 16, 24),
    "n2-standard-2": (1, 2, 4, 8, 16, 24),
    "n2-standard-32": (4, 8, 16, 24),
    "g2-standard-24": (2,),
    "g2-": (1,),
    "a2-highgpu-1g": (1, 2, 4, 8),
}
# Project, family, size in GiB.
PUBLIC_IMAGES = (
    ("ubuntu-os-cloud", "ubuntu-2204-lts", 10),
    ("ubuntu-os-cloud", "ubuntu-2404-lts-amd64", 10),
    ("ubuntu-os-cloud", "ubuntu-2404-lts-arm64", 10),
    ("ubuntu-os-accelerator-images", "ubuntu-accelerator-2404-amd64-with-nvidia-580", 10),
    ("ubuntu-os-accelerator-images", "ubuntu-accelerator-2404-arm64-with-nvidia-580", 10),
    ("deeplearning-platform-release", "common-cu129-ubuntu-2204-nvidia-580", 150),
)
# Hosts by accelerator type.
TPU_TYPES = {"v2-8": 1, "v4-32": 4, "v5litepod-4": 1, "v5litepod-8": 1, "v5litepod-16": 4, "v5p-16": 2, "v6e-16": 4}
TPU_ZONES = (ZONES[0], ZONES[3])
TPU_RUNTIMES = {"v2": "tpu-", "v4": "tpu-", "v5litepod": "v2-alpha-tpuv5-lite", "v5p": "v2-alpha-tpuv5", "v6e": "v2-"}

_HOSTS = {
    "E2 Instance": (0.021811, 0.002923),
    "N1 Predefined Instance": (0.031611, 0.004237),
    "N2 Instance": (0.031611, 0.004237),
    "C4 Instance": (0.03465, 0.003938),
    "T2A Arm Instance": (0.0249, 0.0034),
    "G2 Instance": (0.024988, 0.002927),
    "A2 Instance": (0.031611, 0.004237),
    "A3 Instance": (0.025498, 0.00222),
    "A3Plus Instance": (0.026923, 0.002344),
    # These and the last two devices are no list prices of ordinary VMs.
    "N2 Custom Instance": (0.5, 0.5),
    "N2 Sole Tenancy Instance": (0.5, 0.5),
}
_DEVICES = {
    "Nvidia L4 GPU": 0.560040,
    "Nvidia Tesla T4 GPU": 0.35,
    "Nvidia Tesla V100 GPU": 2.48,
    "Nvidia Tesla A100 GPU": 2.933908,
    "Nvidia Tesla A100 80GB GPU": 3.928080,
    "Nvidia H100 80GB GPU": 9.796551,
    "Nvidia H100 80GB Plus GPU": 10.344275,
    "H200 141GB GPU": 10.6,
    "A4 Nvidia B200 (1 gpu slice)": 16.11,
    "TpuV5e": 1.2,
    "TpuV5p": 4.2,
    "TpuV6e": 2.7,
    "SSD backed Local Storage": 0.08,
    "Reserved Nvidia H100 80GB GPU": 0.01,
    "DWS Defined Duration Nvidia L4 GPU": 0.01,
}
_OLD_TPUS = {"Tpu-v2 Accelerator": 4.5, "Tpu-v4 Pod Accelerator": 12.88}


def by_prefix(table: dict[str, tuple[T, ...]], machine_type: str) -> tuple[T, ...]:
    return next((value for prefix, value in table.items() if machine_type.startswith(prefix)), ())


@cache
def skus(service: str) -> dict[str, Json]:
    prices = {f"{host} {part}": rates[i] for host, rates in _HOSTS.items() for i, part in enumerate(("Core", "Ram"))}
    rows = []
    for region, level in PRICE_LEVELS.items():
        for what, price in (_OLD_TPUS if service == TPU_SERVICE else prices | _DEVICES).items():
            spot = f"{what} attached to Spot Preemptible VMs" if what in _DEVICES else f"Spot Preemptible {what}"
            rows += [
                _sku(f"{what} running in {region}", "OnDemand", region, price * level),
                _sku(f"{spot} running in {region}", "Preemptible", region, price * level * SPOT_SHARE),
                _sku(f"Commitment v1: {what} in {region} for 1 Year", "Commit1Yr", region, price * 0.63),
            ]
    return {f"{number:04}": {"skuId": f"{number:04}", **row} for number, row in enumerate(rows)}


def _sku(description: str, usage: str, region: str, price: float) -> Json:
    units, nanos = divmod(round(price * 10**9), 10**9)
    rate = {"startUsageAmount": 0, "unitPrice": {"currencyCode": "USD", "units": str(units), "nanos": nanos}}
    unit = "GiBy.mo" if "Storage" in description else "GiBy.h" if " Ram " in description else "h"
    return {
        "description": description,
        "category": {"resourceFamily": "Storage" if unit == "GiBy.mo" else "Compute", "usageType": usage},
        "serviceRegions": [region],
        "pricingInfo": [{"pricingExpression": {"usageUnit": unit, "tieredRates": [rate]}}],
    }
