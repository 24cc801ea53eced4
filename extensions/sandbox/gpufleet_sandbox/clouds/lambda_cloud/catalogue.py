"""Lambda's instance types and images. The names are real; the prices are of 2025, and where each type is, is ours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

REGIONS = {
    "us-east-1": "Virginia, USA",
    "us-west-1": "California, USA",
    "us-south-1": "Texas, USA",
    "europe-central-1": "Germany",
}
WITHOUT_PRIVATE_ADDRESSES = ("us-south-1",)
FAMILIES = [f"{stack}-{release}" for stack in ("lambda-stack", "gpu-base", "ubuntu") for release in ("24-04", "22-04")]


@dataclass
class InstanceType:
    gpu: str
    gpus: int
    vcpus: int
    memory_gib: int
    storage_gib: int
    cents: int
    regions: tuple[str, ...]
    architecture: str = "x86_64"

    def view(self, name: str) -> dict[str, Any]:
        return {
            "name": name,
            "description": f"{self.gpus}x {self.gpu}"
            if self.gpus
            else f"{self.vcpus}x CPU General ({self.memory_gib} GiB)",
            "gpu_description": self.gpu,
            "price_cents_per_hour": self.cents,
            "architecture": self.architecture,
            "specs": {
                "vcpus": self.vcpus,
                "memory_gib": self.memory_gib,
                "storage_gib": self.storage_gib,
                "gpus": self.gpus,
            },
        }


def instance_types() -> dict[str, InstanceType]:
    east, west, south, europe = ((name,) for name in REGIONS)
    h100, b200 = "H100 (80 GB SXM5)", "B200 (180 GB SXM6)"
    return {
        "gpu_1x_h100_sxm5": InstanceType(h100, 1, 26, 225, 2816, 329, east + south),
        "gpu_2x_h100_sxm5": InstanceType(h100, 2, 52, 450, 5632, 638, south),
        "gpu_4x_h100_sxm5": InstanceType(h100, 4, 104, 900, 11264, 1236, south),
        "gpu_8x_h100_sxm5": InstanceType(h100, 8, 208, 1800, 22528, 2392, east),
        "gpu_1x_h100_pcie": InstanceType("H100 (80 GB PCIe)", 1, 26, 200, 1024, 249, west),
        "gpu_1x_b200_sxm6": InstanceType(b200, 1, 26, 360, 2816, 529, europe),
        "gpu_2x_b200_sxm6": InstanceType(b200, 2, 52, 720, 5632, 1038, ()),
        "gpu_8x_b200_sxm6": InstanceType(b200, 8, 208, 2900, 22528, 3992, europe),
        "gpu_8x_a100_80gb_sxm4": InstanceType("A100 (80 GB SXM4)", 8, 240, 1800, 20480, 1432, east),
        "gpu_8x_a100": InstanceType("A100 (40 GB SXM4)", 8, 124, 1800, 6144, 1032, west + europe),
        "gpu_1x_a100_sxm4": InstanceType("A100 (40 GB SXM4)", 1, 30, 200, 512, 129, east + west),
        "gpu_1x_a10": InstanceType("A10 (24 GB PCIe)", 1, 30, 200, 1400, 75, east + west),
        "gpu_1x_a6000": InstanceType("A6000 (48 GB)", 1, 14, 100, 200, 80, south),
        "gpu_8x_v100": InstanceType("Tesla V100 (16 GB)", 8, 92, 448, 6041, 440, south),
        "gpu_1x_gh200": InstanceType("GH200 (96 GB)", 1, 64, 432, 4096, 149, east, "arm64"),
        "cpu_4x_general": InstanceType("N/A", 0, 4, 16, 100, 20, east),
    }


def region_view(name: str) -> dict[str, str]:
    return {"name": name, "description": REGIONS[name]}


def images() -> list[dict[str, Any]]:
    return [
        {
            "id": f"{number:08x}-{len(region):04x}-4000-8000-{region.encode().hex()[-10:]}{len(architecture):02x}",
            **dict.fromkeys(("created_time", "updated_time"), "2026-10-01T00:00:00Z"),
            **dict.fromkeys(("name", "description", "family"), family),
            "version": "2026.10",
            "architecture": architecture,
            "region": region_view(region),
        }
        for region in REGIONS
        for number, family in enumerate(FAMILIES)
        for architecture in (("x86_64", "arm64") if family.startswith("lambda-stack") else ("x86_64",))
    ]
