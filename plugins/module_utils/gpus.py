"""One vocabulary for accelerators, whoever spells them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from .errors import FleetError, invalid, printable

_VENDOR_WORDS = {"NVIDIA", "TESLA", "GEFORCE", "AMD"}
_FORMS = {"SXM": "SXM", "PCIE": "PCIE", "NVLINK": "NVLINK", "NVL": "NVLINK"}
# For clouds that name a model without its memory.
_USUAL_MEMORY_GB = {"H100": 80, "H200": 141, "B200": 180, "RTX-6000-PRO": 96}

_NAME = r"(?P<name>[a-z][a-z0-9 _.-]*?)"
_COUNT = r"(?P<count>[0-9]{1,4}(?:\.[0-9]+)?)"
_SPELLINGS = [
    re.compile(form, re.IGNORECASE) for form in (rf"{_NAME}\s*:\s*{_COUNT}", rf"{_COUNT}\s*x\s*{_NAME}", _NAME)
]


@dataclass(frozen=True)
class Gpu:
    model: str
    memory_gb: int | None = None
    form: str | None = None

    def __str__(self) -> str:
        return "-".join(filter(None, (self.model, self.form, f"{self.memory_gb}GB" if self.memory_gb else None)))


@dataclass(frozen=True)
class Accelerator:
    """What a user asks for on each node. A detail left out matches anything."""

    gpu: Gpu
    count: float

    def __str__(self) -> str:
        return f"{self.gpu}:{self.count:g}"

    def matches(self, gpu: Gpu | None, count: float) -> bool:
        return gpu is not None and self.is_model_of(gpu) and math.isclose(count, self.count, rel_tol=0.02)

    def is_model_of(self, gpu: Gpu) -> bool:
        return (
            _model_key(gpu.model) == _model_key(self.gpu.model)
            and self.gpu.memory_gb in (None, gpu.memory_gb or _USUAL_MEMORY_GB.get(gpu.model))
            and self.gpu.form in (None, gpu.form)
        )


def parse_gpu(name: str) -> Gpu:
    """Read `H100_SXM5_80GB`, `nvidia-h100-80gb`, `rtx-6000-pro` and the like."""
    model, memory_gb, form = [], None, None
    for word in re.findall(r"[A-Z0-9]+", name.upper()):
        if size := re.fullmatch(r"([0-9]{1,4})GB?", word):
            memory_gb = int(size[1])
        elif word.rstrip("0123456789") in _FORMS:
            form = _FORMS[word.rstrip("0123456789")]
        elif word not in _VENDOR_WORDS:
            model.append(word)
    return Gpu("-".join(model), memory_gb, form)


def parse_accelerators(value: object) -> tuple[Accelerator, ...]:
    """The alternatives in `H100:8`, `8xH100`, `{H100: 8}`, or a list of these."""
    if isinstance(value, Mapping):
        return tuple(_parse_one(name if count is None else f"{name}:{count}") for name, count in value.items())
    if isinstance(value, (list, tuple)):
        return tuple(one for item in value for one in parse_accelerators(item))
    if isinstance(value, str):
        # `-e key=value` leaves a list or a mapping as text.
        bare = re.sub(r"""^\s*[\[{]|[\]}]\s*$|['"]""", "", value)
        return tuple(_parse_one(item) for item in bare.split(",") if item.strip())
    raise _not_an_accelerator(value)


def _parse_one(value: object) -> Accelerator:
    text = str(value).strip()
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            accelerator = Accelerator(parse_gpu(match["name"]), float(match.groupdict().get("count", 1)))
            if accelerator.gpu.model and accelerator.count > 0:
                return accelerator
    raise _not_an_accelerator(value)


def _not_an_accelerator(value: object) -> FleetError:
    return invalid(
        f"accelerators: '{printable(value)}' is not a model with a count above 0",
        "Write it like H100:8, 8xH100 or A100-80GB:1.",
    )


def _model_key(model: str) -> str:
    """`RTX-A6000`, `rtxa6000` and `A6000` are one model."""
    return model.replace("-", "").removeprefix("RTX")
