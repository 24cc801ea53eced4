"""The buckets that a task's `file_mounts` or `job_file_mounts` asks for."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils.base.errors import invalid, printable
from ...module_utils.base.values import Json
from ..job.validation import ValidationErrors, is_empty

MODES = ("MOUNT", "COPY", "MOUNT_CACHED")
# SkyPilot's names of stores, where the address has another.
SCHEMES = {"gcs": "gs", "coreweave": "cw", "ibm": "cos"}
_ADDRESS = re.compile(
    r"(?P<store>[A-Za-z][A-Za-z0-9+.-]*)://(?P<name>[^/@]*)(?:@(?P<region>[\w-]+))?/*(?P<path>.*)", re.DOTALL
)
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{1,221}", re.ASCII)
_NOT_S3 = ("azure", "hf", "http", "https")
_FIELDS = ("name", "source", "store", "mode", "persistent", "type", "config")
_READS = {"vfs_read_chunk_streams": "16", "vfs_read_chunk_size": "32M"}
_SMALL_READS = {"vfs_read_chunk_streams": "0", "vfs_read_chunk_size": "8M"}
_TYPES = {
    "MODEL_CHECKPOINT_RO": {**_READS, "read_only": "true"},
    "MODEL_CHECKPOINT_RW": {**_READS, "transfers": "8"},
    "DATASET_RO": {**_SMALL_READS, "read_only": "true"},
    "DATASET_RW": {**_SMALL_READS, "transfers": "16"},
}
_TUNING = ("transfers", "buffer_size", "vfs_cache_max_size", "vfs_cache_max_age", "vfs_read_ahead", "vfs_write_back")


@dataclass(frozen=True)
class Bucket:
    destination: str
    store: str | None  # The scheme of its address. None leaves the choice to us.
    name: str
    mode: str
    path: str = ""
    region: str | None = None
    is_named: bool = False  # By `name`, and so made if it is missing.
    persistent: bool = True
    read_only: bool = False
    tuning: dict[str, str] = field(default_factory=dict)  # Flags of rclone.
    uploads: tuple[tuple[Path, str], ...] = ()  # Local paths, and their places in the bucket.
    is_from_task: bool = False

    @property
    def root(self) -> str:
        return f"{self.store}://{self.name}"

    @property
    def address(self) -> str:
        return f"{self.root}/{self.path}".rstrip("/")

    @property
    def must_write(self) -> bool:
        """One that is given by its address may well be for reading."""
        return self.is_named and self.mode != "COPY" and not self.read_only


def is_bucket(entry: object) -> bool:
    return isinstance(entry, dict) or bool(isinstance(entry, str) and _ADDRESS.fullmatch(entry.strip()))


def from_lines(text: object) -> dict[str, Json]:
    """`job_buckets`, as entries of `job_file_mounts`. It can name no local file, and so is safe in a survey."""
    found = {}
    for line in text if isinstance(text, list) else str(text).lstrip("\ufeff").splitlines():
        words = str(line).split()
        if words and not (len(words) in (2, 3) and _ADDRESS.fullmatch(words[1])):
            example = "Write each line like /data s3://name/path, perhaps with COPY or MOUNT_CACHED after it."
            raise invalid(f"job_buckets: '{printable(line)}' is not a path on the nodes and a bucket", example)
        if words:
            found[words[0]] = dict(zip(("source", "mode"), words[1:], strict=False))
    return found


def parse(
    name: str, destination: str, entry: object, locate: Callable[[str], Path], errors: ValidationErrors
) -> Bucket:
    """`name` is the entry's, for errors. A plain address is copied."""
    given: Json = entry if isinstance(entry, dict) else {"source": entry, "mode": "COPY"}
    errors.add_unknown(f"{name}.", given, _FIELDS, {})
    texts = {key: (errors.text(f"{name}.{key}", given.get(key)) or "").strip() for key in ("name", "store", "mode")}
    mode, store = texts["mode"].upper() or "MOUNT", SCHEMES.get(texts["store"].lower(), texts["store"].lower()) or None
    if mode not in MODES:
        errors.add(f"{name}.mode", f"must be one of {', '.join(MODES)}")
    tuning = _tuning(name, given, errors)
    fields: Json = {"destination": destination, "mode": mode}
    fields["read_only"] = bool(errors.flag(f"{name}.config.read_only", tuning.pop("read-only", None)))
    source = given.get("source")
    if address := _ADDRESS.fullmatch(source.strip()) if isinstance(source, str) else None:
        scheme = address["store"].lower()
        if store not in (None, scheme):
            errors.add(f"{name}.store", f"the source is on {scheme}")
        fields.update(store=scheme, name=address["name"], path=address["path"].rstrip("/"), region=address["region"])
    else:
        fields.update(store=store, name=texts["name"], is_named=True, uploads=_uploads(name, source, locate, errors))
        fields["persistent"] = errors.flag(f"{name}.persistent", given.get("persistent")) is not False
    if fields["store"] in _NOT_S3:
        errors.add(name, f"{fields['store']} is no store here: use s3, gs, oci, r2, or one with an S3 endpoint")
    elif not _NAME.fullmatch(fields["name"]):
        errors.add(
            name, "needs a bucket's name or address" + ("; a variable has no value" if "$" in fields["name"] else "")
        )
    elif {".", ".."} & set(fields.get("path", "").split("/")) or re.search(r"[\0-\x1f*]", fields.get("path", "")):
        errors.add(name, "the path in the bucket must be a plain one")
    return Bucket(tuning=tuning, **fields)


def _uploads(
    name: str, source: object, locate: Callable[[str], Path], errors: ValidationErrors
) -> tuple[tuple[Path, str], ...]:
    """A folder's contents go to the top of the bucket. In a list, each entry goes there under its own name."""
    if is_empty(source):
        return ()
    paths = [
        locate(errors.text(f"{name}.source", one) or "") for one in (source if isinstance(source, list) else [source])
    ]
    return tuple((path, path.name if isinstance(source, list) or not path.is_dir() else "") for path in paths)


def _tuning(name: str, given: Json, errors: ValidationErrors) -> dict[str, str]:
    kind = (errors.text(f"{name}.type", given.get("type")) or "").upper()
    if kind and kind not in _TYPES:
        errors.add(f"{name}.type", f"must be one of {', '.join(_TYPES)}")
    settings = dict(_TYPES.get(kind, {}))
    config = errors.mapping(f"{name}.config", given.get("config"))
    sections = {"mount": ("read_only",), "mount_cached": ("read_only", *_READS, *_TUNING)}
    errors.add_unknown(f"{name}.config.", config, sections, {})
    for section, known in sections.items():
        prefix = f"{name}.config.{section}"
        own = errors.mapping(prefix, config.get(section))
        errors.add_unknown(f"{prefix}.", own, known, {})
        settings |= {key: text for key, one in own.items() if (text := errors.text(f"{prefix}.{key}", one))}
    return {key.replace("_", "-"): value for key, value in settings.items()}
