"""Which tools a job's scripts count on. SkyPilot's nodes come with them, and a cloud's image may not."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json

MINIFORGE_URL = "https://github.com/conda-forge/miniforge/releases/download/26.3.2-3/Miniforge3-Linux-{arch}.sh"
_INSTALLS = {
    "conda": re.compile(r"(?i)(?:miniconda3?|miniforge3?|anaconda3|mambaforge)[\w.$(){} -]*\.sh\b"),
    "uv": re.compile(r"astral\.sh/uv|\binstall\b[^\n;&|]*\suv(?![\w-])"),
}
_OWN_PYTHON = re.compile(r"\bactivate\b|python3-pip|python-is-python3|\buv (?:venv|sync)\b")


def wanted(script: str, *, is_task: bool, has_container: bool, miniforge_url: str | None) -> Json:
    """For each tool, the commands whose lack it makes good."""
    code = _without_comments(script)
    needs = {"conda": ["conda"] * _calls("conda|mamba", code), "uv": ["uv"] * _calls("uvx?", code)}
    if re.search(r"(?:~|\$\{?HOME\}?)/miniconda3/", code):
        needs["conda"] = ["~/miniconda3/bin/conda"]
    elif is_task and not (needs["conda"] or has_container or _OWN_PYTHON.search(code)):
        # On SkyPilot's nodes these two are conda's, and Ubuntu has neither.
        needs["conda"] = [name for name in ("python", "pip") if _calls(name, code)]
    found: dict[str, Json] = {
        tool: {"for": names} for tool, names in needs.items() if names and not _INSTALLS[tool].search(code)
    }
    if "conda" in found:
        found["conda"]["url"] = miniforge_url or MINIFORGE_URL
    return found


def refuse_templates(script: str, destinations: Iterable[str]) -> None:
    is_used = re.search(r"(?:~|\$\{?HOME\}?)/sky_templates\b", _without_comments(script))
    if is_used and not any(destination.startswith("~/sky_templates") for destination in destinations):
        next_step = "Send a copy there with job_file_mounts. For Ray, cluster_engine=ray does that work."
        raise invalid("the task uses ~/sky_templates, which only SkyPilot's nodes have", next_step)


def _without_comments(script: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", script)


def _calls(command: str, code: str) -> bool:
    start = r"(?:^|[;&|(`{!]|\b(?:then|else|do|if|exec|time|nohup))[ \t]*(?:\w+=\S*[ \t]+){0,20}"
    return bool(re.search(rf"(?m){start}(?:{command})(?:\s|$)", code))
