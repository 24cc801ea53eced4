# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Show progress, reports, warnings and failures only
description:
  - The default output without its banners, its lines for tasks that succeed and its recap.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
"""

from typing import Any

from ansible.plugins.callback.default import CallbackModule as DefaultCallback

from ..plugin_utils import compat


class CallbackModule(DefaultCallback):
    CALLBACK_NAME = "gpufleet.cloud.brief"

    def v2_playbook_on_play_start(self, play: Any) -> None:
        compat.remember_play(self, play)

    def v2_runner_on_ok(self, result: Any) -> None:
        compat.show_warnings(self, result)

    def _stay_quiet(self, *_: Any, **__: Any) -> None:
        """A failure still prints its task's banner."""

    v2_playbook_on_task_start = v2_playbook_on_include = v2_playbook_on_stats = _stay_quiet
    v2_runner_on_skipped = v2_runner_item_on_ok = v2_runner_item_on_skipped = _stay_quiet
