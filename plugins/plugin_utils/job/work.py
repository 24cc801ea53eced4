"""What a job runs and needs, from a task file and the `job_*` variables. A variable overrides the file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.spec.request import MAX_COUNT
from ..buckets import entries
from ..buckets.entries import Bucket
from . import credentials, environment, git_workdir, images, needs, plain_yaml, services, task_file, task_volumes, tools
from .git_workdir import Repository
from .needs import Needs, Setting
from .resources import Resources
from .sending import Mount
from .task_file import Task
from .validation import ValidationErrors, is_empty

KINDS = ("command", "script", "task")
NAMES = (
    *KINDS,
    *("setup", "workdir", "workdir_ref", "remote_workdir", "file_mounts", "buckets", "env", "secrets", "nodes"),
    *("image", "container_options", "registry_user", "registry_password", "miniforge_url", "bucket_access"),
    *("service_port", "service_path", "service_timeout"),
)
TASK_WORKDIR, OTHER_WORKDIR = "~/sky_workdir", "~/workdir"


@dataclass(frozen=True)
class Work:
    """One task of a job."""

    title: str
    setup: str
    run: str
    workdir: str  # On the node.
    mounts: list[Mount]
    buckets: list[Bucket]
    image: images.Image | None
    service: services.Service | None
    tools: Json
    env: dict[str, str]
    inherited: list[str]  # The names that the task file takes from the controller's environment.
    secrets: dict[str, str] = field(repr=False)


class Job:
    """`given` are the `job_*` variables. Relative paths are looked for in `folders`, in that order."""

    def __init__(self, given: Mapping[str, Any], folders: Sequence[Path], setting: Setting) -> None:
        kinds = [f"job_{kind}" for kind in KINDS if kind in given]
        if not kinds:
            raise invalid(
                "job_command is not set, nor job_script or job_task",
                """Give a command as JSON, since key=value splits at spaces: -e '{"job_command": "nvidia-smi -L"}'""",
            )
        if len(kinds) > 1:
            raise invalid(f"{' and '.join(kinds)} each say what to run", "Give one of them.")
        self._given, self._folders = given, folders
        path = _locate("job_task", given["task"], folders) if "task" in given else None
        self.errors = ValidationErrors(path or "the job")
        self.tasks = task_file.read(path, self.errors) if path else []
        if "image" in given:
            setting = replace(setting, overridden={*setting.overridden, "container"})
        self.needs = [needs.of_task(task, setting, _known_variables(given, task)) for task in self.tasks]
        self.dormant_clouds = [
            cloud for cloud in setting.dormant if not any(needs.names(one.resources, cloud) for one in self.needs)
        ]

    def resources(self) -> Resources:
        return needs.of_pipeline(self.tasks, [one.resources for one in self.needs])

    def node_counts(self, cluster_count: object, is_tpu: bool) -> list[int | None]:
        """For each task. None is all of them. SkyPilot counts a whole TPU slice as one node."""
        if "nodes" in self._given:
            return [values.whole_number("job_nodes", self._given["nodes"], 1, MAX_COUNT)] * (len(self.tasks) or 1)
        if is_tpu and any(task.num_nodes > 1 for task in self.tasks):
            raise invalid(f"{self.tasks[0].path}: cannot honour num_nodes (a cluster is one TPU slice)")
        return [task.num_nodes if cluster_count is None and not is_tpu else None for task in self.tasks] or [None]

    def assemble(self) -> list[Work]:
        """Raises all that cannot be honoured, before any other fault."""
        try:
            works = list(map(self._work, self.tasks, self.needs)) or [self._work(None, Needs(Resources([{}]), []))]
        except FleetError:
            self.errors.raise_any()
            raise
        for task, work in zip(self.tasks[:-1], works, strict=False):
            if work.service and task.service:
                task.errors.add("service", "it would never end, so only the last task can be one")
        self.errors.raise_any()
        return [*(replace(work, service=None) for work in works[:-1]), works[-1]]

    def _work(self, task: Task | None, own: Needs) -> Work:
        given, errors = self._given, task.errors if task else self.errors
        env, secrets, inherited = _variables(given, task, self.dormant_clouds)
        title, run = _main_script(given, task, self._folders)
        setup = _script(given["setup"]) if "setup" in given else task.setup if task else ""
        image = images.choose(own.resources.container, own.container_options, given, env | secrets, errors)
        section = environment.fill(task.service, env | secrets) if task else {}
        service = services.parse(
            section,
            (task.resources if task else {}).get("ports") or own.resources.candidates[0].get("ports"),
            given,
            errors,
        )
        workdir = self._remote_workdir(task, has_container=bool(image))
        places = list(self._places(task, workdir, env, secrets))
        if task:
            tools.refuse_templates(f"{setup}\n{run}", (place.destination for place in places))
        return Work(
            title=printable(title)[:60],
            setup=setup,
            run=run,
            workdir=workdir,
            mounts=[*self._workdir(task, workdir, env, secrets), *(one for one in places if isinstance(one, Mount))],
            buckets=list({one.destination: one for one in places if isinstance(one, Bucket)}.values()),
            image=image,
            service=service,
            tools=tools.wanted(
                f"{setup}\n{run}",
                is_task=bool(task),
                has_container=bool(image),
                miniforge_url=given.get("miniforge_url"),
            ),
            env=env,
            inherited=inherited,
            secrets=secrets,
        )

    def _remote_workdir(self, task: Task | None, has_container: bool) -> str:
        if "remote_workdir" in self._given:
            return str(self._given["remote_workdir"]).strip()
        if task is None:
            return OTHER_WORKDIR if "workdir" in self._given or has_container else "~"
        # Tasks with the same workdir share it, so that one finds what an earlier one has written.
        sources = list(dict.fromkeys(str(one.workdir) for one in self.tasks if one.workdir))
        number = sources.index(str(task.workdir)) if task.workdir and "workdir" not in self._given else 0
        return f"{TASK_WORKDIR}_{number + 1}" if number else TASK_WORKDIR

    def _workdir(
        self, task: Task | None, destination: str, env: dict[str, str], secrets: dict[str, str]
    ) -> list[Mount]:
        ref = values.text(self._given.get("workdir_ref"))
        if "workdir" in self._given:
            source, is_from_task = self._given["workdir"], False
            folders, option = self._folders, "job_workdir"
        elif task and task.workdir:
            source, is_from_task = environment.fill(task.workdir, env), True
            folders, option = [Path.cwd(), task.path.parent], "workdir"
        else:
            return []
        if isinstance(source, dict):
            errors = task.errors if task else self.errors
            errors.add_unknown(f"{option}.", source, ("url", "ref"), {})
            ref = ref or errors.text(f"{option}.ref", source.get("ref"))
            source = environment.substitute(errors.text(f"{option}.url", source.get("url")) or "", secrets)
        elif not git_workdir.is_url(source):
            return [replace(_workdir(_locate(option, source, folders), destination), is_from_task=is_from_task)]
        self.errors.raise_any()  # Before the wait for a clone.
        repository = Repository(str(source).strip(), ref, is_from_task)
        return [Mount(repository.checkout(), destination, is_workdir=True, repository=repository.shown)]

    def _places(
        self, task: Task | None, workdir: str, env: dict[str, str], secrets: dict[str, str]
    ) -> Iterator[Mount | Bucket]:
        own = _file_mounts(self._given.get("file_mounts", {})) | entries.from_lines(self._given.get("buckets", ""))
        if task:
            folders = [Path.cwd(), task.path.parent]
            for destination, entry in environment.fill(task.file_mounts, env).items():
                name = f"file_mounts.{destination}"
                is_overridden = destination in own and (entries.is_bucket(entry) or entries.is_bucket(own[destination]))
                if is_overridden or task_volumes.is_volume(entry):
                    continue
                if is_empty(entry):
                    task.errors.add(name, "has no source")
                elif environment.fill(entry, secrets) != entry:
                    task.errors.add(name, "a secret would show in its name; move that variable to envs")
                else:
                    yield replace(_place(name, destination, entry, workdir, folders, task.errors), is_from_task=True)
        for destination, entry in own.items():
            filled = environment.fill(entry, env) if entries.is_bucket(entry) else entry
            yield _place(f"job_file_mounts.{destination}", destination, filled, workdir, self._folders, self.errors)


def _place(
    name: str, destination: str, entry: object, workdir: str, folders: Sequence[Path], errors: ValidationErrors
) -> Mount | Bucket:
    if not entries.is_bucket(entry):
        return _mount(_locate(name, errors.text(name, entry), folders), destination, workdir)
    destination = destination.strip()
    place = destination if destination.startswith("~") else os.path.join(workdir, destination)
    bucket = entries.parse(name, place, entry, partial(_locate, f"{name}.source", folders=folders), errors)
    if bucket.mode != "COPY" and os.path.normpath(place) in ("/", "~", os.path.normpath(workdir)):
        errors.add(name, "a bucket needs a folder of its own")
    for source, __ in bucket.uploads:
        _refuse_home(source)
    return bucket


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


def _variables(
    given: Mapping[str, Any], task: Task | None, dormant_clouds: Sequence[str]
) -> tuple[dict[str, str], dict[str, str], list[str]]:
    own_env, own_secrets = (environment.parse(f"job_{name}", given.get(name, {})) for name in ("env", "secrets"))
    own = {**own_env, **own_secrets}
    of_task = {**task.envs, **task.secrets} if task else {}
    declared = {**of_task, **own}
    # A name that is secret anywhere stays secret, wherever its value comes from.
    secret_names = {images.PASSWORD, *own_secrets, *(task.secrets if task else ())}
    env = {name: value for name, value in declared.items() if name not in secret_names}
    secrets = {name: value for name, value in declared.items() if name in secret_names}
    inherited = [name for name, value in of_task.items() if value is None and name not in own]
    resolve = partial(environment.resolve, asked_by_user=own, dormant_clouds=dormant_clouds)
    return resolve("env", env), resolve("secrets", secrets), inherited


def _known_variables(given: Mapping[str, Any], task: Task) -> dict[str, str]:
    """Those of `envs` that have a value already. A missing one is reported later."""
    declared = {**task.envs, **environment.parse("job_env", given.get("env", {}))}
    found = {name: os.environ.get(name) if one is None else one for name, one in declared.items()}
    return {name: one for name, one in found.items() if one is not None and not credentials.is_cloud_variable(name)}


def _file_mounts(value: object) -> Json:
    mounts = plain_yaml.load(value, "job_file_mounts") if isinstance(value, str) else value
    if not isinstance(mounts, Mapping) or any(map(values.is_blank, mounts.values())):
        raise invalid("job_file_mounts must map paths on the nodes to local paths or buckets")
    return dict(_as_text(mounts))


def _as_text(value: object) -> Any:
    """As a task file would give it."""
    if isinstance(value, Mapping):
        return {str(key): _as_text(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return None if value is None else environment.as_text(value)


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
