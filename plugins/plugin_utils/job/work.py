"""What a job runs and needs, from a task file and the `job_*` variables. A variable overrides the file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from ...module_utils.spec.request import MAX_COUNT
from . import environment, plain_yaml, task_file
from .sending import Mount
from .task_file import Task, ValidationErrors

KINDS = ("command", "script", "task")
NAMES = (*KINDS, "setup", "workdir", "remote_workdir", "file_mounts", "env", "secrets", "nodes")
TASK_WORKDIR, OTHER_WORKDIR = "~/sky_workdir", "~/workdir"


@dataclass(frozen=True)
class Work:
    title: str
    setup: str
    run: str
    workdir: str  # On the node.
    mounts: list[Mount]
    env: dict[str, str]
    inherited: list[str]  # The names that the task file takes from the controller's environment.
    secrets: dict[str, str] = field(repr=False)


def read_task(given: Mapping[str, Any], folders: Sequence[Path]) -> tuple[Task | None, ValidationErrors]:
    """Relative paths are looked for in `folders`, in that order."""
    kinds = [f"job_{kind}" for kind in KINDS if kind in given]
    if not kinds:
        raise invalid(
            "job_command is not set, nor job_script or job_task",
            """Give a command as JSON, since key=value splits at spaces: -e '{"job_command": "nvidia-smi -L"}'""",
        )
    if len(kinds) > 1:
        raise invalid(f"{' and '.join(kinds)} each say what to run", "Give one of them.")
    if "task" not in given:
        return None, ValidationErrors(kinds[0])
    path = _locate("job_task", given["task"], folders)
    errors = ValidationErrors(path)
    return task_file.read(path, errors), errors


def node_count(given: Mapping[str, Any], task: Task | None, cluster_count: object, is_tpu: bool) -> int | None:
    """None is all of them. SkyPilot counts a whole TPU slice as one node."""
    if "nodes" in given:
        return values.whole_number("job_nodes", given["nodes"], 1, MAX_COUNT)
    if task and is_tpu and task.num_nodes > 1:
        raise invalid(f"{task.path}: cannot honour num_nodes (a cluster is one TPU slice)")
    return task.num_nodes if task and cluster_count is None and not is_tpu else None


def assemble(given: Mapping[str, Any], task: Task | None, folders: Sequence[Path]) -> Work:
    env, secrets, inherited = _variables(given, task)
    title, run = _main_script(given, task, folders)
    task_folders = [Path.cwd(), task.path.parent] if task else []
    mounts = []
    has_workdir = "workdir" in given
    workdir = str(given.get("remote_workdir", TASK_WORKDIR if task else OTHER_WORKDIR if has_workdir else "~")).strip()
    if has_workdir:
        mounts.append(_workdir(_locate("job_workdir", given["workdir"], folders), workdir))
    elif task and task.workdir:
        folder = _locate("workdir", environment.substitute(task.workdir, env), task_folders)
        mounts.append(replace(_workdir(folder, workdir), is_from_task=True))
    for pair in task.file_mounts.items() if task else ():
        destination, source = (environment.substitute(path, env) for path in pair)
        mount = _mount(_locate(f"file_mounts.{destination}", source, task_folders), destination, workdir)
        mounts.append(replace(mount, is_from_task=True))
    for destination, source in _file_mounts(given.get("file_mounts", {})).items():
        mounts.append(_mount(_locate("job_file_mounts", source, folders), str(destination), workdir))
    setup = _script(given["setup"]) if "setup" in given else task.setup if task else ""
    return Work(printable(title)[:60], setup, run, workdir, mounts, env, inherited, secrets)


def _main_script(given: Mapping[str, Any], task: Task | None, folders: Sequence[Path]) -> tuple[str, str]:
    if task:
        return task.name or task.path.name, task.run
    if "script" in given:
        path = _locate("job_script", given["script"], folders)
        return path.name, plain_yaml.read_text(path)
    return "command", _script(given["command"])


def _script(value: object) -> str:
    if isinstance(value, (Mapping, list)):
        raise invalid("job_command and job_setup take text", "Put several commands on lines of their own.")
    return environment.as_text(value).replace("\r\n", "\n") + "\n"


def _variables(given: Mapping[str, Any], task: Task | None) -> tuple[dict[str, str], dict[str, str], list[str]]:
    own_env, own_secrets = (environment.parse(f"job_{name}", given.get(name, {})) for name in ("env", "secrets"))
    own = {**own_env, **own_secrets}
    of_task = {**task.envs, **task.secrets} if task else {}
    declared = {**of_task, **own}
    # A name that is secret anywhere stays secret, wherever its value comes from.
    secret_names = {*own_secrets, *(task.secrets if task else ())}
    env = {name: value for name, value in declared.items() if name not in secret_names}
    secrets = {name: value for name, value in declared.items() if name in secret_names}
    inherited = [name for name, value in of_task.items() if value is None and name not in own]
    return environment.resolve("env", env, own), environment.resolve("secrets", secrets, own), inherited


def _file_mounts(value: object) -> Mapping[Any, Any]:
    mounts = plain_yaml.load(value, "job_file_mounts") if isinstance(value, str) else value
    if not isinstance(mounts, Mapping) or any(map(values.is_blank, mounts.values())):
        raise invalid("job_file_mounts must map paths on the nodes to local paths")
    return mounts


def _locate(option: str, value: object, folders: Sequence[Path]) -> Path:
    path = os.path.expanduser(str(value).strip())
    for folder in folders:
        if os.path.exists(folder / path):
            return Path(os.path.abspath(folder / path))
    raise invalid(f"{printable(option)}: there is no {printable(folders[0] / path)}")


def _workdir(source: Path, destination: str) -> Mount:
    if not source.is_dir():
        raise invalid(f"the workdir {source} is not a folder")
    _refuse_home(source)
    return Mount(source, destination, is_workdir=True)


def _mount(source: Path, destination: str, workdir: str) -> Mount:
    _refuse_home(source)
    destination = destination.strip()
    if destination.endswith("/") or destination in ("~", "."):
        destination = os.path.join(destination, "" if source.is_dir() else source.name)
    return Mount(source, destination if destination.startswith("~") else os.path.join(workdir, destination))


def _refuse_home(source: Path) -> None:
    if Path.home().resolve().is_relative_to(source.resolve()):
        raise invalid(
            f"sending {source} would put your whole home, with its keys, on the nodes", "Name a folder in it."
        )
