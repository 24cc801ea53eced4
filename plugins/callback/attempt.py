# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: attempt
type: stdout
short_description: Internal, for the playbook runs of a job's recovery
description:
  - Shows a node's failure as one line, and leaves the controller's to the recovery. Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
"""

from typing import Any

from ansible.utils.display import Display

from ..plugin_utils import compat
from . import brief


class CallbackModule(brief.CallbackModule):
    CALLBACK_NAME = "gpufleet.cloud.attempt"

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        compat.show_warnings(self, result)
        host, found = compat.host_and_result(result)
        if host != "localhost" and not ignore_errors:
            message = str(found.get("msg", "a task failed")).removeprefix(f"{host}: ")
            Display().display(f"  {host}: {message} {found.get('stderr', '')}".rstrip())

    v2_runner_on_unreachable = v2_runner_item_on_failed = v2_runner_on_failed
