# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Show progress, reports, warnings and failures only
description:
  - The default output without its banners, its lines for tasks that succeed and its recap.
  - A failure shows as its message alone, unless it has a command's output or C(-v) is given.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
"""

from typing import Any

from ansible.plugins.callback.default import CallbackModule as DefaultCallback
from ansible.utils.display import Display

from ..plugin_utils import compat

_MORE_THAN_A_MESSAGE = {"stdout", "stderr", "module_stderr", "results"}


class CallbackModule(DefaultCallback):
    CALLBACK_NAME = "gpufleet.cloud.brief"

    def v2_playbook_on_play_start(self, play: Any) -> None:
        compat.remember_play(self, play)

    def v2_runner_on_ok(self, result: Any) -> None:
        compat.show_warnings(self, result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        host, found = compat.host_and_result(result)
        is_only_a_message = "msg" in found and not _MORE_THAN_A_MESSAGE & found.keys()
        if ignore_errors or not is_only_a_message or Display().verbosity:
            super().v2_runner_on_failed(result, ignore_errors)
            return
        compat.show_warnings(self, result)
        where = "" if host == "localhost" or str(found["msg"]).startswith(host) else f"{host}: "
        Display().display(f"Error: {where}{found['msg']}", color="red")

    def _stay_quiet(self, *_: Any, **__: Any) -> None:
        """A failure still prints its task's banner."""

    v2_playbook_on_task_start = v2_playbook_on_include = v2_playbook_on_stats = _stay_quiet
    v2_runner_on_skipped = v2_runner_item_on_ok = v2_runner_item_on_skipped = _stay_quiet
