#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# WANT_JSON: with this word here, Ansible runs the file as it is and passes a file of arguments.
from __future__ import annotations

DOCUMENTATION = r"""
module: run_in_place
short_description: Internal, starts a cloud module from where it is installed
description:
  - Ansible packs a module with all the code that it might import, and the drivers of all clouds take it seconds.
    On the controller that code is at hand, so the cloud modules are started through this one instead.
author: The gpufleet.cloud maintainers (@gpufleet)
"""

EXAMPLES = r"""
- name: Use a cloud module on a local connection
  gpufleet.cloud.cluster_info:
"""

import importlib
import json
import os
import runpy
import sys
from pathlib import Path


def main() -> None:
    if "_GPUFLEET_MODULE" not in os.environ:
        # An import statement would have Ansible pack this file too.
        basic = importlib.import_module("ansible.module_utils.basic")
        basic.AnsibleModule(argument_spec={}).fail_json(msg="run_in_place is internal to gpufleet.cloud.")
    collections, module = os.environ["_GPUFLEET_COLLECTIONS"], os.environ["_GPUFLEET_MODULE"]
    arguments_file = Path(sys.argv[1])
    arguments = json.loads(arguments_file.read_bytes()) | {"_ansible_module_name": f"gpufleet.cloud.{module}"}
    # The form in which a module that is run by hand reads its arguments.
    arguments_file.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": arguments}), encoding="utf-8")
    sys.path[0] = collections
    runpy.run_module(f"ansible_collections.gpufleet.cloud.plugins.modules.{module}", run_name="__main__")


if __name__ == "__main__":
    main()
