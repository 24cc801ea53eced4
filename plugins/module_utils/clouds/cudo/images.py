"""Boot images. The ids of Cudo's own carry dates, so the default is looked up."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from ...http import replies
from ...http.replies import Row
from .client import Client, identified, listed

# By the GPU's maker, whose driver the image brings.
_DEFAULTS = {
    "": r"ubuntu-[0-9]{4}(-v[0-9]+)?",
    "nvidia": r"ubuntu-[0-9]{4}-nvidia-.+",
    "amd": r"ubuntu-[0-9]{4}-(amd|rocm)-.+",
}


@dataclass(frozen=True)
class BootImage:
    id: str
    size: int
    is_windows: bool
    data_centre: str | None  # A private image boots only there.


class Images:
    def __init__(self, client: Client) -> None:
        self._client = client

    @cached_property
    def public(self) -> dict[str, Row]:
        path = "/v1/vms/public-images"
        return self._client.http.get("list images", path, lambda body: identified(listed(body, "images")))

    @cached_property
    def _private(self) -> dict[str, Row]:
        return self._client.list_all("images")

    def choose(self, named: str | None, gpu_maker: str) -> BootImage | None:
        image_id = named or self._newest(_DEFAULTS[gpu_maker])
        row = image_id and (self.public.get(image_id) or self._private.get(image_id))
        if not row:
            return None
        size, is_windows = int(replies.number(row.get("sizeGib")) or 0), "windows" in str(row.get("platform")).lower()
        return BootImage(row["id"], size, is_windows, replies.as_text(row.get("dataCenterId")))

    def is_retired_default(self, image_id: str) -> bool:
        return any(re.fullmatch(family, image_id) for family in _DEFAULTS.values()) and not self.choose(image_id, "")

    def _newest(self, family: str) -> str | None:
        members = [image_id for image_id in self.public if re.fullmatch(family, image_id)]
        return max(members, key=lambda image_id: list(map(int, re.findall("[0-9]+", image_id))), default=None)
