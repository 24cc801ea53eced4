"""How many vCPUs and how much memory a VM gets. Cudo sells them apart, within ratios. Pure."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...base.values import Amount
from ...http import replies
from ...http.replies import Row

MAX_VCPUS = 1024
GIB_PER_VCPU = 4
VCPUS_PER_GPU = 4
SMALLEST_DEFAULT_VCPUS = 2


@dataclass(frozen=True)
class Size:
    vcpus: int
    memory: int


@dataclass(frozen=True)
class Sizer:
    machine_type: Row
    gpus: int
    gpu_memory: int  # Of one GPU, or 0 if unknown.

    def choose(self, cpus: Amount | None, memory: Amount | None, *, in_stock: bool) -> Size | None:
        """The size nearest the usual one that meets the spec and the limits, and with `in_stock` a free host's."""
        most_vcpus = self._number("maxVcpuFree") if in_stock else MAX_VCPUS
        most_memory = self._number("maxMemoryGibFree") if in_stock else math.inf
        # Loading a model takes as much memory as the GPUs have.
        usual = max(SMALLEST_DEFAULT_VCPUS, self.gpus * max(VCPUS_PER_GPU, math.ceil(self.gpu_memory / GIB_PER_VCPU)))
        if memory and not (cpus or memory.per_cpu):
            by_memory = math.ceil(memory.value / GIB_PER_VCPU)
            usual = max(usual, by_memory) if memory.or_more else max(SMALLEST_DEFAULT_VCPUS, self.gpus, by_memory)
        for vcpus in sorted(_whole(cpus, *self._vcpu_limits(most_vcpus)), key=lambda count: abs(count - usual)):
            if possible := _whole(memory and memory.with_cpus(vcpus), *self._memory_limits(vcpus, most_memory)):
                return Size(vcpus, min(max(vcpus * GIB_PER_VCPU, possible[0]), possible[-1]))
        return None

    def _vcpu_limits(self, free: float) -> tuple[float, float]:
        least = max(1, self._number("minVcpu"), self.gpus * self._number("minVcpuPerGpu"))
        return least, min(free, MAX_VCPUS, self.gpus * self._number("maxVcpuPerGpu") or math.inf)

    def _memory_limits(self, vcpus: int, free: float) -> tuple[float, float]:
        least = max(1, self._number("minMemoryGib"), vcpus / (self._number("maxVcpuPerMemoryGib") or math.inf))
        return least, min(free, vcpus / (self._number("minVcpuPerMemoryGib") or 1 / MAX_VCPUS))

    def _number(self, field: str) -> float:
        """0 also for "Infinity", which stands for no limit."""
        return replies.number(self.machine_type.get(field)) or 0


def _whole(requirement: Amount | None, least: float, most: float) -> range:
    if requirement:
        least, most = max(least, requirement.value), most if requirement.or_more else min(most, requirement.value)
    # A ratio such as 1/3 arrives rounded.
    return range(math.ceil(round(least, 3)), math.floor(round(most, 3)) + 1)
