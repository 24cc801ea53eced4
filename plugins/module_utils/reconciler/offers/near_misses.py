"""What to ask for instead, when no offer has the accelerators that were asked for."""

from __future__ import annotations

import difflib
import math
from collections.abc import Sequence
from dataclasses import replace

from ...model.cluster import Offer
from ...model.gpus import Accelerator, ByMemory, Gpu, model_key

MAX_SUGGESTIONS = 10
MAX_SIMILAR_MODELS = 3


def suggest(spec: Sequence[Accelerator], offers: Sequence[Offer]) -> list[str]:
    """Values for `accelerators` that some offer has, closest first."""
    on_offer = {(offer.hardware.gpu, offer.hardware.gpu_count) for offer in offers if offer.hardware.gpu}
    ranked = sorted(scored for requirement in spec for scored in _near(requirement, on_offer))
    return list(dict.fromkeys(str(suggestion) for *__, suggestion in ranked))[:MAX_SUGGESTIONS]


def _near(requirement: Accelerator, on_offer: set[tuple[Gpu, float]]) -> list[tuple[int, float, str]]:
    if isinstance(requirement, ByMemory):
        others = ((gpu, count) for gpu, count in on_offer if requirement.is_model_of(gpu))
        return [(0, abs(count - requirement.count), str(replace(requirement, count=count))) for __, count in others]
    keys, wanted = sorted({model_key(gpu.model) for gpu, __ in on_offer}), model_key(requirement.gpu.model)
    models = [wanted] if wanted in keys else _similar(wanted, keys)
    found = []
    for gpu, count in on_offer:
        if model_key(gpu.model) not in models or requirement.matches(gpu, count):
            continue
        likeness, distance = models.index(model_key(gpu.model)), abs(math.log(max(count, 0.01) / requirement.count))
        names = {requirement.gpu} if requirement.is_model_of(gpu) else {Gpu(gpu.model)}
        # The model alone would hide what sets this offer apart: the memory, or else the form.
        if model_key(gpu.model) == wanted and gpu.memory_gb:
            names.add(Gpu(gpu.model, gpu.memory_gb))
        if model_key(gpu.model) == wanted and requirement.gpu.form and gpu.form:
            names.add(Gpu(gpu.model, form=gpu.form))
        found += [(likeness, distance, str(Accelerator(name, count))) for name in names]
    return found


def _similar(typed: str, known: list[str]) -> list[str]:
    def plain(key: str) -> str:
        return key.translate(str.maketrans("OI", "01"))

    by_look = {plain(key): key for key in known}
    return [by_look[look] for look in difflib.get_close_matches(plain(typed), by_look, MAX_SIMILAR_MODELS)]
