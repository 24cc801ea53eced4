"""Internal: gives this host's `job_result`, and fetches its logs and results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.node.job.store import LIVE_STATES
from ...modules.internal import job_collect
from ...plugin_utils.job.fetching import Destination
from ...plugin_utils.job.step import Step, clean
from ...plugin_utils.run.outcome import SEE_THE_HEAD


class ActionModule(Step):
    def execute(self) -> dict[str, Any]:
        result = super().execute()
        problem = result.pop("problem")
        result["error"] = " ".join(filter(None, (result.get("error"), problem))) or None
        return {**result, "failed": False}  # Or Ansible would fail the task for its `rc`.

    def act(self) -> None:
        node = self.args["node"]
        head = self.args["head"][node["head"]]
        gang = head["watch"]
        if "problem" not in gang:  # The watch itself failed, which says nothing of the job.
            started = head["start"].get("id")
            gang = {"id": started, "state": "unknown", "problem": f"The job {started} may still be running."}
        job_id, state = gang.get("id"), gang.get("state")
        self.result.update(id=job_id, state=state, rank=node["rank"], rc=None, stdout="", stdout_lines=[], log=None)
        self.result.update(failed_node=gang.get("failed_node"), failed_rc=gang.get("failed_rc"), fetched_to=None)
        self.result.update({key: gang[key] for key in ("jobs", "url", "tunnel") if key in gang})
        self.result["error"] = self._error(gang, node["rank"] == 0, node["head"])
        if not job_id or not state or state in ("not_started", "planned") or not node["takes_part"]:
            return
        if self.attempt and self.settings.action == "run":
            return  # The recovery follows the job from here.
        self.result["has_unsent_writes"] = bool(gang.get("writes_to_buckets")) and state != "succeeded"
        self.result["is_unfetched"] = self.settings.fetch is not None
        if self._read_rank(job_id, state) and self.settings.fetch is not None:
            self._fetch(job_id, Destination(self.settings.fetch_to / job_id, self.host), node["rank"] == 0)
        del self.result["is_unfetched"]
        if node["rank"] == 0 and not self.result["error"] and self.settings.action != "status" and not self.attempt:
            if state in LIVE_STATES:
                self.show(f"Job {job_id} is {'queued' if state == 'queued' else 'running'}.")
            else:
                self.show(f"Job {job_id}: {state.replace('_', ' ')}.")

    def _error(self, gang: Mapping[str, Any], is_head: bool, head: str) -> str | None:
        if gang.get("problem"):
            return str(gang["problem"]) if is_head else f"{SEE_THE_HEAD} {head}."
        has_failed = gang["state"] not in ("succeeded", "planned", *LIVE_STATES)
        if self.settings.action not in ("run", "follow") or not has_failed or self.attempt:
            return None
        lines = [clean(line) for line in gang["last_lines"] or []] if is_head else []
        return "\n".join([f"{gang['reason']} Its last lines:", *lines]) if lines else str(gang["reason"])

    def _read_rank(self, job_id: str, state: str) -> bool:
        action = self.settings.action
        request = {
            "id": job_id,
            "lines": self.settings.output_lines,
            "has_ended": state not in (*LIVE_STATES, "unknown"),
            "cancel": action == "cancel",
            "stops_orphans": action in ("run", "follow", "cancel"),
            "stop_grace": self.settings.stop_grace,
        }
        rank = self.call(job_collect, request)
        self.result["has_unsent_writes"] = bool(rank.get("has_unsent_writes"))
        if "state" not in rank:
            return False
        self.result.update(rank=rank["rank"], rc=rank["exit_status"], log=rank["log"])
        self.result.update(stdout="\n".join(rank["lines"]), stdout_lines=rank["lines"])
        if state == "unknown" and rank["state"] not in LIVE_STATES:
            self.result["state"] = rank["state"]
        return True

    def _fetch(self, job_id: str, destination: Destination, is_head: bool) -> None:
        request = {"id": job_id, "patterns": self.settings.fetch, "present": destination.present(), "archive": None}
        if self.check_mode:
            found = self.call(job_collect, request)
        else:
            with self.keepalive(f"still fetching from {self.host}"):
                found = self.fetch_files(job_collect, request, destination, is_bulk=bool(self.settings.fetch))
        count = found["new_files"]
        self.result.update(changed=self.result["changed"] or count > 0, fetched_to=str(destination.folder))
        verb = "would fetch" if self.check_mode else "fetched"
        self.show(f"  {self.host}: {verb} {count} file{'s' * (count != 1)} to {destination.folder}")
        self.result["unmatched"] = found["unmatched"]
        if found["unmatched"] and is_head:
            self.warn(f"job_fetch: nothing on {self.host} matches {', '.join(found['unmatched'])}.")
