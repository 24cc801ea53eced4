"""What Cudo sells: parts at unit prices, within each machine type's limits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .wire import Json, money

STORAGE_PRICE, IPV4_PRICE, NETWORK_PRICE = 0.0001, 0.005, 0.02
VCPUS_PER_GIB = (0.25, 1.0)
DATA_CENTRES = ("no-luster-1", "gb-bournemouth-1", "ca-montreal-3")
# By id: the platform and the size in GiB.
IMAGES = {
    "debian-12": ("linux", 3),
    "ubuntu-2004": ("linux", 3),
    "ubuntu-2204": ("linux", 3),
    "ubuntu-2204-nvidia-535-docker-v20240214": ("linux", 20),
    "ubuntu-2204-nvidia-535-docker-v20241017": ("linux", 20),
    "windows-11": ("windows", 64),
}


class Parts(NamedTuple):
    gpus: int
    vcpus: int
    memory: int
    storage: int


@dataclass
class MachineType:
    data_centre: str
    name: str
    gpu_model: str
    gpu_price: float
    host: Parts
    vcpus_per_gpu: tuple[float, float] = (1, 12)
    vcpu_price: float = 0.0025
    memory_price: float = 0.0035
    hosts: int = 1000

    @property
    def pool(self) -> str:
        return f"{self.data_centre}/{self.name}"

    @property
    def gpu_model_id(self) -> str:
        return self.gpu_model and "nvidia-" + self.gpu_model.partition(" (")[0].lower().replace(" ", "-")

    def allows(self, parts: Parts) -> bool:
        fits_gpus = not parts.gpus or self.vcpus_per_gpu[0] <= parts.vcpus / parts.gpus <= self.vcpus_per_gpu[1]
        return fits_gpus and parts.memory >= 2 and VCPUS_PER_GIB[0] <= parts.vcpus / parts.memory <= VCPUS_PER_GIB[1]

    def prices(self, parts: Parts, *, has_public_address: bool) -> Json:
        totals = {
            "totalVcpuPriceHr": parts.vcpus * self.vcpu_price,
            "totalMemoryPriceHr": parts.memory * self.memory_price,
            "totalGpuPriceHr": parts.gpus * self.gpu_price,
            "totalStoragePriceHr": parts.storage * STORAGE_PRICE,
            "ipv4AddressPriceHr": IPV4_PRICE * has_public_address,
        }
        others = {"storageGibPriceHr": STORAGE_PRICE, "totalPriceHr": sum(totals.values())}
        return self._unit_prices() | {name: money(dollars) for name, dollars in (totals | others).items()}

    def _unit_prices(self) -> Json:
        prices = {"vcpuPriceHr": self.vcpu_price, "memoryGibPriceHr": self.memory_price, "gpuPriceHr": self.gpu_price}
        return {name: money(dollars) for name, dollars in prices.items()}

    def view(self, free: Parts) -> Json:
        names = ("Gpu", "Vcpu", "MemoryGib", "StorageGib")
        return {
            "dataCenterId": self.data_centre,
            "machineType": self.name,
            "cpuModel": "EPYC-Rome",
            "gpuModel": self.gpu_model,
            "gpuModelId": self.gpu_model_id,
            "renewableEnergy": True,
            **self._unit_prices(),
            "minStorageGibPriceHr": money(STORAGE_PRICE),
            "ipv4PriceHr": money(IPV4_PRICE),
            "prices": [{"commitmentTerm": "COMMITMENT_TERM_NONE", **self._unit_prices()}],
            "minVcpu": 1,
            "minMemoryGib": 2,
            "minVcpuPerMemoryGib": VCPUS_PER_GIB[0],
            "maxVcpuPerMemoryGib": VCPUS_PER_GIB[1],
            "minVcpuPerGpu": self.vcpus_per_gpu[0],
            "maxVcpuPerGpu": self.vcpus_per_gpu[1],
            **{f"total{name}Free": left for name, left in zip(names, free, strict=True)},
            **{f"max{name}Free": min(left, most) for name, left, most in zip(names, free, self.host, strict=True)},
        }


def machine_types() -> list[MachineType]:
    norway, britain, canada = DATA_CENTRES
    large, small = Parts(8, 128, 1024, 8000), Parts(4, 64, 256, 4000)
    return [
        MachineType(norway, "sapphire-rapids-h100", "H100 SXM", 2.79, large),
        MachineType(canada, "epyc-milan-a100-pcie", "A100 80GB PCIe", 1.85, large),
        MachineType(canada, "epyc-genoa-l40s", "L40S (compute mode)", 1.29, large),
        MachineType(norway, "epyc-rome-rtx-a4000", "RTX A4000", 0.35, small),
        MachineType(britain, "epyc-rome-rtx-a4000", "RTX A4000", 0.39, small),
        MachineType(britain, "ice-lake-rtx-a5000", "RTX A5000", 0.44, small, vcpus_per_gpu=(8, 16)),
        MachineType(britain, "intel-broadwell", "", 0, small._replace(gpus=0), vcpus_per_gpu=(0, 0)),
    ]


def data_centre_view(name: str, free_addresses: int) -> Json:
    return {
        "id": name,
        "supplierName": "Sandbox",
        "location": {"latitude": 0, "longitude": 0},
        "renewableEnergy": True,
        "s3Endpoint": "",
        "ipv4Free": free_addresses,
        "ipv4PriceHr": money(IPV4_PRICE),
        "networkPriceHr": money(NETWORK_PRICE),
        "diskPoolPricing": [{"diskGibPriceHr": money(STORAGE_PRICE)}],
    }


def image_view(image_id: str, platform: str, size: int) -> Json:
    names = dict.fromkeys(("id", "name", "displayName", "description"), image_id)
    return {**names, "platform": platform, "sizeGib": size, "installedPackages": []}
