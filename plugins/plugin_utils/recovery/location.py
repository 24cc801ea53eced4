"""`job_records`, as what `open_store` takes."""

from __future__ import annotations

import shutil
from pathlib import Path

from ...module_utils.base import values
from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ...module_utils.reconciler import takedowns
from ..buckets import entries
from ..buckets.access import NAMED, OPTION, BucketAccess
from ..job.validation import ValidationErrors


def locate(records: object, access: object) -> Json:
    given = values.text(records)
    if not entries.is_bucket(given):
        return {"folder": str(Path(given).expanduser().absolute() if given else takedowns.jobs_folder())}
    errors = ValidationErrors("the job")
    bucket = entries.parse("job_records", "", given, Path, errors)
    errors.raise_any()
    login = BucketAccess(access).logins(bucket, None)[0]
    if login.kind != NAMED:
        raise invalid(f"job_records: no credential is named for {bucket.root}", f"Give {OPTION}={bucket.store}.")
    if not shutil.which("rclone"):
        raise invalid("job_records in a bucket needs rclone on the controller", "Install it, or name a folder.")
    return {"address": bucket.address, "bucket": bucket.name, "path": bucket.path, "login": login.settings}
