"""Writes docs/variables.md from the argument specs of the playbooks, the roles and the cluster module.

Run it as `make docs`. A test fails while the page is out of date.
"""

from __future__ import annotations

import importlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry.options import argument_spec

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/variables.md"
ROLES = ("cluster", "job", "node", "mesh", "shared_folder", "ray", "slurm")
INTRODUCTION = """\
# Variables

<!-- Written by `make docs`. Change the argument specs, not this page. -->

Every variable of the [playbooks](playbooks.md) and the [roles](roles.md). The playbooks that work on a cluster take the
`cluster` role's, and `up` and `run` take those of the other roles too, except `mesh_state` and `shared_folder_path`.
A blank value counts as left out.
"""

Options = Mapping[str, Mapping[str, Any]]


def markdown(description: str | list[str]) -> str:
    text = description if isinstance(description, str) else " ".join(description)
    text = re.sub(r"\bB\(([^)]*)\)", r"**\1**", text)
    return re.sub(r"\b(?:[CEMOUV]|RV)\(([^)]*)\)", r"`\1`", text).replace("|", "\\|")


def section(title: str, summary: str, options: Options) -> str:
    def default(option: Mapping[str, Any]) -> str:
        value = option.get("default")
        return "" if value in (None, [], {}) else f"`{value if isinstance(value, str) else json.dumps(value)}`"

    rows = [f"| `{name}` | {default(one)} | {markdown(one['description'])} |" for name, one in options.items()]
    return "\n".join(
        [f"## {title}\n", f"{markdown(summary)}.\n", "| Variable | Default | Meaning |", "|---|---|---|", *rows, ""]
    )


def specs_in(path: Path) -> dict[str, Any]:
    return dict(yaml.safe_load(path.read_bytes())["argument_specs"])


def module_options() -> Options:
    """As the doc fragments describe them."""
    found: dict[str, Any] = {}
    for path in sorted(ROOT.glob("plugins/doc_fragments/*.py")):
        fragment = importlib.import_module(f"ansible_collections.gpufleet.cloud.plugins.doc_fragments.{path.stem}")
        for name, text in vars(fragment.ModuleDocFragment).items():
            if name.isupper():
                found |= yaml.safe_load(text)["options"]
    return {f"cluster_{name}": option for name, option in found.items() if name in argument_spec("cluster")}


def page() -> str:
    playbooks = specs_in(ROOT / "meta/variables.yml")
    roles = {name: specs_in(ROOT / f"roles/{name}/meta/argument_specs.yml")["main"] for name in ROLES}
    of_clouds = {name: one for name, one in module_options().items() if name not in roles["cluster"]["options"]}
    sections = [
        *(section(f"Role `{name}`", one["short_description"], one["options"]) for name, one in roles.items()),
        *(section(f"Playbook `{name}`", one["short_description"], one["options"]) for name, one in playbooks.items()),
        section("Cloud settings", "Credentials, endpoints and each [cloud's](clouds.md) own options", of_clouds),
    ]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())
