"""What the emulated tenancy can rent. Names and list prices are Oracle's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

AD_PREFIX = "Uocm"
LISTING = "ocid1.appcataloglisting.oc1..aaaaaaaagpucloud"
LISTING_VERSIONS = {"24.10": "2024-10-01T00:00:00.000Z", "25.07": "2025-07-01T00:00:00.000Z"}


@dataclass(frozen=True)
class Region:
    key: str
    zones: tuple[str, ...]


REGIONS = {
    "us-ashburn-1": Region("IAD", ("US-ASHBURN-AD-1", "US-ASHBURN-AD-2", "US-ASHBURN-AD-3")),
    "us-sanjose-1": Region("SJC", ("US-SANJOSE-1-AD-1",)),
    "eu-frankfurt-1": Region("FRA", ("EU-FRANKFURT-1-AD-1",)),
}


@dataclass(frozen=True)
class Shape:
    ocpus: int  # Of a flexible shape, the most.
    memory: int
    parts: tuple[str, ...]  # For an OCPU or a GPU, and for a GB.
    processor: str = "2.4 GHz AMD EPYC 9J14"
    gpus: int = 0
    gpu: str | None = None
    memory_per_ocpu: int | None = None  # The default of a flexible shape.
    vcpus_per_ocpu: int = 2
    rdma_ports: int = 0
    is_preemptible: bool = False
    bills_stopped: bool = False
    zones: tuple[str, ...] | None = None  # Where it is not everywhere.

    @property
    def is_arm(self) -> bool:
        return "Ampere" in self.processor


def _flexible(ocpus: int, memory: int, parts: tuple[str, str], per_ocpu: int, **more: Any) -> Shape:
    return Shape(ocpus, memory, parts, memory_per_ocpu=per_ocpu, is_preemptible=True, **more)


def _metal(ocpus: int, part: str, gpu: str, zones: tuple[str, ...]) -> Shape:
    return Shape(ocpus, 2048, (part,), gpus=8, gpu=gpu, rdma_ports=16, bills_stopped=True, zones=zones)


SHAPES = {
    "VM.Standard.E5.Flex": _flexible(94, 1049, ("B97384", "B97385"), 12),
    "VM.Standard3.Flex": _flexible(32, 512, ("B94176", "B94177"), 16, processor="2.6 GHz Intel Xeon Platinum 8358"),
    "VM.Standard.A1.Flex": _flexible(
        80, 512, ("B93297", "B93298"), 6, processor="3.0 GHz Ampere Altra", vcpus_per_ocpu=1
    ),
    "VM.Standard.A2.Flex": _flexible(78, 946, ("B109529", "B109530"), 6, processor="3.0 GHz Ampere AmpereOne"),
    "VM.GPU3.1": Shape(6, 90, ("B89734",), gpus=1, gpu="NVIDIA Tesla V100", is_preemptible=True),
    "VM.GPU.A10.1": Shape(15, 240, ("B95909",), gpus=1, gpu="NVIDIA A10"),
    "VM.GPU.A10.2": Shape(30, 480, ("B95909",), gpus=2, gpu="NVIDIA A10"),
    "BM.GPU4.8": _metal(64, "B92740", "NVIDIA A100 40GB", ("US-ASHBURN-AD-2", "US-SANJOSE-1-AD-1")),
    "BM.GPU.H100.8": _metal(112, "B98415", "NVIDIA H100 80GB HBM3", ("US-ASHBURN-AD-1",)),
    "BM.GPU.MI300X.8": _metal(112, "B109485", "AMD Instinct MI300X", ("US-SANJOSE-1-AD-1",)),
}
# The first of two prices is a free band.
PRICES = {
    "B97384": (0.03,),
    "B97385": (0.002,),
    "B94176": (0.04,),
    "B94177": (0.0015,),
    "B93297": (0, 0.01),
    "B93298": (0, 0.0015),
    "B109529": (0.014,),
    "B109530": (0.002,),
    "B89734": (2.95,),
    "B95909": (2,),
    "B92740": (3.05,),
    "B98415": (10,),
    "B109485": (6,),
}
# Name, system and version, oldest first.
PLATFORM_IMAGES = (
    ("Canonical-Ubuntu-22.04-2025.05.20-0", "Canonical Ubuntu", "22.04"),
    ("Canonical-Ubuntu-24.04-2025.05.20-0", "Canonical Ubuntu", "24.04"),
    ("Canonical-Ubuntu-24.04-2025.07.23-0", "Canonical Ubuntu", "24.04"),
    ("Canonical-Ubuntu-24.04-aarch64-2025.07.23-0", "Canonical Ubuntu", "24.04"),
    ("Canonical-Ubuntu-22.04-2025.07.23-0", "Canonical Ubuntu", "22.04"),
    ("Canonical-Ubuntu-24.04-Minimal-2025.07.24-0", "Canonical Ubuntu", "24.04 Minimal"),
    ("Oracle-Linux-9.6-Gen2-GPU-2025.07.21-0", "Oracle Linux", "9"),
    ("Oracle-Linux-8.10-Gen2-GPU-2025.07.22-0", "Oracle Linux", "8"),
    ("Oracle-Linux-9.6-2025.07.23-0", "Oracle Linux", "9"),
    ("Oracle-Linux-9.6-aarch64-2025.07.23-0", "Oracle Linux", "9"),
    ("Windows-Server-2022-Standard-Edition-VM-2025.07.10-0", "Windows", "Server 2022 Standard"),
)


def shapes_for_image(name: str) -> list[str]:
    return [
        shape
        for shape, row in SHAPES.items()
        if row.is_arm == ("aarch64" in name) and ("GPU" not in name or "NVIDIA" in (row.gpu or ""))
    ]


def shape_view(name: str) -> dict[str, Any]:
    row = SHAPES[name]
    view = {
        "shape": name,
        "processorDescription": row.processor,
        "ocpus": float(row.ocpus),
        "memoryInGBs": float(row.memory),
        "gpus": row.gpus,
        "gpuDescription": row.gpu,
        "rdmaPorts": row.rdma_ports,
        "isBilledForStoppedInstance": row.bills_stopped,
        "isFlexible": bool(row.memory_per_ocpu),
        "ocpuOptions": None,
        "memoryOptions": None,
    }
    if not row.memory_per_ocpu:
        return view
    return view | {
        "ocpus": 1.0,
        "memoryInGBs": float(row.memory_per_ocpu),
        "ocpuOptions": {"min": 1.0, "max": float(row.ocpus)},
        "memoryOptions": {
            "minInGBs": 1.0,
            "maxInGBs": float(row.memory),
            "defaultPerOcpuInGBs": float(row.memory_per_ocpu),
            "minPerOcpuInGBs": 1.0,
            "maxPerOcpuInGBs": 64.0,
        },
    }


def price_list() -> dict[str, Any]:
    def product(part: str) -> dict[str, Any]:
        prices = [{"model": "PAY_AS_YOU_GO", "value": value} for value in PRICES[part]]
        return {"partNumber": part, "currencyCodeLocalizations": [{"currencyCode": "USD", "prices": prices}]}

    return {"items": list(map(product, PRICES))}


def estimator_shapes() -> dict[str, Any]:
    def item(name: str, row: Shape) -> dict[str, Any]:
        quantities = (1, 1) if row.memory_per_ocpu else (row.ocpus, row.memory)
        products = [
            {"partNumber": part, "qty": quantity, "type": {"value": kind}}
            for part, quantity, kind in zip(row.parts, quantities, ("ocpu", "memory"), strict=False)
        ]
        return {
            "name": name,
            "status": "ACTIVE",
            "hidden": False,
            "allowPreemptible": row.is_preemptible,
            "gpuQty": row.gpus or None,
            "products": products,
        }

    return {"items": [item(name, row) for name, row in SHAPES.items()]}
