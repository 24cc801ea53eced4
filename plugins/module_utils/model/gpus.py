"""One vocabulary for accelerators, whoever spells them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..base.errors import FleetError, invalid, printable
from .gpu_names import FILLER_WORDS, FORMS, MODEL_ALIASES, OTHER_MAKERS, SPELLINGS, USUAL_MEMORY_GB

MAX_ALTERNATIVES = 64
_OCI_SHAPE = re.compile(r"(?:bm|vm)\.(?P<gpu>gpu.+)\.(?P<count>[0-9]{1,2})", re.IGNORECASE)
_NAME = r"(?P<name>[a-z0-9][a-z0-9 _.()-]{0,99}?)"
_COUNT = r"(?P<count>[0-9]{1,4}(?:\.[0-9]+)?)"
_BY_MEMORY = re.compile(
    rf"(?:(?P<maker>nvidia|{'|'.join(OTHER_MAKERS)}):)?(?P<gb>[1-9][0-9]{{0,3}})gb(?P<more>\+?)(?::{_COUNT})?"
)
_WAYS_TO_ASK = [
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (rf"{_NAME}\s*:\s*{_COUNT}", rf"{_COUNT}\s*x\s*{_NAME}", _NAME)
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
            model_key(gpu.model) == model_key(self.gpu.model)
            and self.gpu.memory_gb in (None, gpu.memory_gb or USUAL_MEMORY_GB.get(gpu.model))
            and self.gpu.form in (None, gpu.form)
        )


@dataclass(frozen=True)
class ByMemory(Accelerator):
    """`80GB+` or `nvidia:24GB:2`: any model with that much memory. Its `gpu` has no model."""

    or_more: bool
    maker: str | None

    def __str__(self) -> str:
        return f"{f'{self.maker}:' if self.maker else ''}{self.gpu}{'+' * self.or_more}:{self.count:g}"

    def is_model_of(self, gpu: Gpu) -> bool:
        actual, wanted = gpu.memory_gb or USUAL_MEMORY_GB.get(gpu.model, 0), self.gpu.memory_gb or 0
        maker = next((name for name, models in OTHER_MAKERS.items() if re.match(models, gpu.model)), "nvidia")
        return self.maker in (None, maker) and (actual >= wanted if self.or_more else actual == wanted)


def model_key(model: str) -> str:
    """`RTX-A6000`, `rtxa6000` and `A6000` are one model."""
    return model.replace("-", "").removeprefix("RTX")


_KNOWN_MODELS = {model_key(model): model for model in USUAL_MEMORY_GB} | MODEL_ALIASES


def is_known(gpu: Gpu) -> bool:
    return not gpu.model or model_key(gpu.model) in _KNOWN_MODELS


def parse_gpu(name: str) -> Gpu:
    """Read `H100_SXM5_80GB`, `nvidia-h100-80gb`, `BM.GPU.H100.8`, `H100 SXM`, `tpu-v5litepod-16` and the like."""
    spelling = name.strip().lower()
    if shape := _OCI_SHAPE.fullmatch(spelling):
        spelling = SPELLINGS.get(shape["gpu"]) or re.sub(r"^gpu\.|-(v[0-9]+|nc)$", "", shape["gpu"])
    spelling = re.sub(r"^tpu-v5e-", "tpu-v5litepod-", SPELLINGS.get(spelling, spelling))
    words, memory_gb, form = [], None, None
    for word in re.findall(r"[A-Z0-9]+", spelling.upper()):
        if size := re.fullmatch(r"([0-9]{1,4})GB?", word):
            memory_gb = int(size[1])
        elif word.rstrip("0123456789") in FORMS:
            form = FORMS[word.rstrip("0123456789")]
        elif word not in FILLER_WORDS:
            words.append(word)
    model = "-".join(words)
    return Gpu(_KNOWN_MODELS.get(model_key(model), model), memory_gb, form)


def parse_accelerators(value: object) -> tuple[Accelerator, ...]:
    """The alternatives in `H100:8`, `8xH100`, `{H100: 8}`, or a list of these."""
    entries = value if isinstance(value, (list, tuple)) else [value]
    spec = [requirement for entry in entries[: MAX_ALTERNATIVES + 1] for requirement in _settings(entry)]
    if max(len(entries), len(spec)) > MAX_ALTERNATIVES:
        raise invalid(f"accelerators: there are more than {MAX_ALTERNATIVES} alternatives")
    return tuple(map(_parse_one, spec))


def _settings(entry: object) -> list[str]:
    if isinstance(entry, Mapping):
        return [str(name) if count is None else f"{name}:{count}" for name, count in entry.items()]
    if not isinstance(entry, str):
        raise _not_an_accelerator(entry)
    # `-e key=value` leaves a list or a mapping as text.
    bare = re.sub("['\"]", "", re.sub(r"^[\[{]|[\]}]$", "", entry.strip()))
    return [item for item in bare.split(",") if item.strip()]


def _parse_one(requirement: str) -> Accelerator:
    if (sized := _BY_MEMORY.fullmatch(requirement.lower().replace(" ", ""))) and float(sized["count"] or 1):
        return ByMemory(Gpu("", int(sized["gb"])), float(sized["count"] or 1), bool(sized["more"]), sized["maker"])
    for way in _WAYS_TO_ASK:
        if match := way.fullmatch(requirement.strip()):
            shape = _OCI_SHAPE.fullmatch(match["name"])
            count = match.groupdict().get("count") or (shape["count"] if shape else 1)
            accelerator = Accelerator(parse_gpu(match["name"]), float(count))
            if re.search("[A-Z]", accelerator.gpu.model) and accelerator.count > 0:
                return accelerator
    raise _not_an_accelerator(requirement)


def _not_an_accelerator(value: object) -> FleetError:
    return invalid(
        f"accelerators: '{printable(value)}' is not a model with a count above 0",
        "Write it like H100:8, 8xH100, A100-80GB:1 or 80GB+:2.",
    )
