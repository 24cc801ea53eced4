"""Internal: tells the jobs in `job_records` that their cluster is taken down on purpose, and is to stay down."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError
from ...plugin_utils.action import Action
from ...plugin_utils.recovery import files, location
from ...plugin_utils.recovery.stores import open_store


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        given = self.given("job_", ["records", "bucket_access"])
        options = self.cluster_options(["name", "workers_only", "only_launch", "only_expired"])
        name = options.pop("name", "")
        if (
            "records" not in given
            or self.check_mode
            or any(values.as_boolean(one) is not False for one in options.values())
        ):
            return {}
        try:
            store = open_store(location.locate(given["records"], given.get("bucket_access")))
            files.note_takedown(store, values.cluster_name(name))
        except FleetError as error:
            # Nothing may block a teardown.
            Display().warning(f"A job's recovery could bring {name} back: {error}")
        return {}
