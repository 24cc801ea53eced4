"""The rules of `.gitignore`. Git itself may be missing, and a workdir need not be a repository."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.base.errors import invalid
from ...module_utils.base.text_files import read_text

_TOKEN = re.compile(
    r"(?P<folders>(?<![^/])\*{2,}/)|(?P<rest>(?<![^/])\*{2,}$)|(?P<star>\*+)|(?P<one>\?)"
    r"|\[(?P<negated>[!^]?)(?P<members>\]?(?:\[:\w+:\]|\\.|[^\]\\])*)\]|\\?(?P<literal>.)"
)
_WILDCARDS = {"folders": "(?:[^/]+/)*", "rest": ".+", "star": "[^/]*", "one": "[^/]"}
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]  # For an absolute path.
    excludes: bool
    folders_only: bool


EVERYTHING = Rule(re.compile(".*", re.DOTALL), excludes=True, folders_only=False)


def is_ignored(path: str, is_folder: bool, rules: list[Rule]) -> bool:
    applicable = (rule for rule in reversed(rules) if is_folder or not rule.folders_only)
    return next((rule.excludes for rule in applicable if rule.pattern.fullmatch(path)), False)


def read_rules(file: Path, base: Path) -> list[Rule]:
    if not file.is_file():
        return []
    text = read_text(file, errors="surrogateescape")  # Names on disk need not be UTF-8.
    if "\0" in text:
        raise invalid(f"{file} is not UTF-8 text, so its rules would hide nothing", "Save it as UTF-8, not UTF-16.")
    lines = text.split("\n")
    return [rule for line in lines if (rule := _parse(line, base))]


def inherited_rules(folder: Path) -> list[Rule]:
    """Those of the repository around the folder, unless they leave the folder out, which the user has named."""
    top = _repository_of(folder)
    if top is None:
        return []
    rules = read_rules(top / ".git/info/exclude", top)
    parent = top
    for name in folder.relative_to(top).parts:
        rules += read_rules(parent / ".gitignore", parent)
        parent /= name
        if is_ignored(str(parent), True, rules):
            return []
    return rules


def global_rules(folder: Path) -> list[Rule]:
    """The user's own, which often name `.env`. Only git can follow the includes of its configuration."""
    named = _ask_git(folder, "config", "--path", "--null", "--get", "core.excludesFile").rstrip("\0")
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    top = _repository_of(folder) or folder
    return read_rules(top / named if named else usual, top)


def tracked_though_ignored(folder: Path) -> frozenset[str]:
    """Files that were added by force, and the folders above them. Git counts them as part of the project."""
    if _repository_of(folder) is None:
        return frozenset()
    listed = _ask_git(folder, "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    return frozenset(str(one) for name in listed.split("\0") if name for one in (name, *Path(name).parents))


def _ask_git(folder: Path, *arguments: str) -> str:
    with contextlib.suppress(OSError):
        done = subprocess.run(
            ["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        return os.fsdecode(done.stdout)
    return ""


def _repository_of(folder: Path) -> Path | None:
    return next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)


def _parse(line: str, base: Path) -> Rule | None:
    line = re.sub(r"(?<!\\) +$", "", line)
    glob = line.removeprefix("!").removesuffix("/")
    if line.startswith("#") or not glob:
        return None
    start = re.escape(str(base).rstrip("/")) + ("/" if "/" in glob else "/(?:.*/)?")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # About "--" in a set.
            pattern = re.compile(start + _TOKEN.sub(_translate, glob.removeprefix("/")), re.DOTALL)
    except re.error:
        return None  # A broken set, which matches nothing in git either.
    return Rule(pattern, excludes=not line.startswith("!"), folders_only=line.endswith("/"))


def _translate(token: re.Match[str]) -> str:
    if token["members"] is None:
        return _WILDCARDS.get(token.lastgroup or "") or re.escape(token["literal"])
    members = re.sub(
        r"\[:(\w+):\]|\\(.)|([^-])",
        lambda part: _CLASSES.get(part[1], "") if part[1] else re.escape(part[2] or part[3]),
        token["members"],
    )
    return f"(?!/)[{'^' if token['negated'] else ''}{members}]"
