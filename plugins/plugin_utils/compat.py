"""Every use on the controller of something that ansible-core does not promise, or that differs between its releases.

Tests run this on the oldest and the newest release, and keep such uses out of all other files.
"""

from __future__ import annotations

import contextlib
import contextvars
import copy
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import ansible.template
from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.inventory.group import Group
from ansible.module_utils.common.yaml import yaml_load
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.plugins.action.add_host import ActionModule as AddHost
from ansible.plugins.action.normal import ActionModule as NormalAction
from ansible.plugins.loader import connection_loader
from ansible.vars.plugins import get_vars_from_path

# Before 2.19, `omit` is a string that starts like this. Later, templating drops the key.
_OMITTED = "__omit_place_holder__"
_PARENT_CHECK_SECONDS = 0.05
# Ansible's templating is not made for threads.
_TEMPLATING = threading.RLock()
_SSH = ("ssh", "smart", "ansible.builtin.ssh")

T = TypeVar("T")
A = TypeVar("A", bound="CoreAction")

if hasattr(ansible.template, "trust_as_template"):

    def as_plain_text(text: str, could_be_template: bool) -> object:
        # From 2.19 strings are inert unless trusted, and ansible-inventory prints the inert ones as objects.
        return text if could_be_template else ansible.template.trust_as_template(text)

    def is_template(value: object) -> bool:
        return bool(ansible.template.is_trusted_as_template(value))

else:
    from ansible.utils.unsafe_proxy import wrap_var

    def is_template(value: object) -> bool:
        return isinstance(value, str) and not hasattr(value, "__UNSAFE__")

    def as_plain_text(text: str, could_be_template: bool) -> object:
        return wrap_var(text) if could_be_template else text


def private_key_file() -> str:
    """The key of --private-key or of Ansible's configuration. Empty if there is none."""
    return os.path.expanduser(context.CLIARGS.get("private_key_file") or constants.DEFAULT_PRIVATE_KEY_FILE or "")


def read_yaml(path: Path) -> Any:
    """With libyaml where there is one, which is ten times as fast."""
    return yaml_load(path.read_bytes())


def configured_python() -> str:
    return str(constants.config.get_config_value("INTERPRETER_PYTHON"))


def for_threads(call: Callable[..., T]) -> Callable[..., T]:
    """From 2.19 Ansible keeps the current task in context variables, which a new thread lacks."""
    current = contextvars.copy_context()
    return lambda *arguments: current.copy().run(call, *arguments)


def ssh_setting(name: str) -> str:
    """An option of the ssh connection, from its flag or from Ansible's configuration."""
    connection_loader.get("ssh", class_only=True)  # Which makes its settings known.
    configured = constants.config.get_config_value(name, plugin_type="connection", plugin_name="ssh")
    return str(context.CLIARGS.get(name) or configured or "")


def connection_flags() -> list[str]:
    """Those of this run's flags that say where hosts are listed, and how they are reached."""
    names = {
        "private_key_file": "private-key",
        "remote_user": "user",
        **{name: name.replace("_", "-") for name in ("forks", "timeout", "become_user", "become_method")},
        **{
            f"{name}_args": f"{name.replace('_', '-')}-args"
            for name in ("ssh_common", "ssh_extra", "scp_extra", "sftp_extra")
        },
    }
    flags = [f"--{flag}={context.CLIARGS[name]}" for name, flag in names.items() if context.CLIARGS.get(name)]
    flags += ["--become"] * bool(context.CLIARGS.get("become")) + ["-v"] * context.CLIARGS.get("verbosity", 0)
    return flags + [f"--inventory={source}" for source in context.CLIARGS.get("inventory") or ()]


def collection_paths() -> list[str]:
    return list(map(str, constants.COLLECTIONS_PATHS))


def playbook_folders(loader: Any) -> list[Path]:
    """Where Ansible will look for group_vars beside the inventory's. It reads an inventory before any playbook."""
    named = context.CLIARGS.get("args")
    playbooks = [Path(one) for one in named if os.path.isfile(one)] if isinstance(named, (list, tuple)) else []
    return [one.absolute().parent for one in playbooks] or [Path(loader.get_basedir())]


def group_variables(loader: Any, folders: Sequence[Path], group: str) -> dict[str, Any]:
    """From the group_vars in the folders. A later one wins."""
    variables: dict[str, Any] = {}
    for folder in (one for one in folders if (one / "group_vars").is_dir()):
        variables |= get_vars_from_path(loader, str(folder), [Group(group)], "task")
    return variables


def template_with(templar: Any, value: object, variables: Mapping[str, Any]) -> object:
    return templar.copy_with_new_env(available_variables=dict(variables)).template(value)


def run_folder() -> Path:
    """For files that all hosts of this run share. Ansible removes it when the run ends."""
    return Path(constants.DEFAULT_LOCAL_TMP, "gpufleet")


def as_stats(published: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a result with which `set_stats` would publish `gpufleet_result`. A failed task publishes nothing."""
    return {"ansible_stats": {"data": {"gpufleet_result": published}, "per_host": False, "aggregate": False}}


def host_and_result(result: Any) -> tuple[str, Any]:
    """Of what a callback gets."""
    return (result.host.name, result.result) if hasattr(result, "result") else (result._host.name, result._result)


def show_warnings(callback: Any, result: Any) -> None:
    callback._handle_warnings(host_and_result(result)[1])


def remember_play(callback: Any, play: Any) -> None:
    """The default callback reads it when a task fails."""
    callback._play = play


def _end_with_playbook() -> None:
    """From 2.19 a worker has a session of its own, and outlives a playbook that is killed or hung up on."""

    def watch(playbook: int | None) -> None:
        while os.getppid() == playbook:
            time.sleep(_PARENT_CHECK_SECONDS)
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGTERM)
        os._exit(1)

    parent = multiprocessing.parent_process()
    if parent and not any(thread.name == __name__ for thread in threading.enumerate()):
        threading.Thread(target=watch, args=(parent.pid,), name=__name__, daemon=True).start()


def _less_omitted(templated: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in templated.items() if not str(value).startswith(_OMITTED)}


class CoreAction(ActionBase):  # type: ignore[misc]
    """The task, its templar and its connection, under names of ours."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars: dict[str, Any] = dict(task_vars or {})
        _end_with_playbook()
        return self.run_task()

    def run_task(self) -> dict[str, Any]:
        raise NotImplementedError

    def __init_subclass__(cls, *, connects: bool | None = None) -> None:
        if connects is not None:
            cls._requires_connection = connects

    @property
    def args(self) -> dict[str, Any]:
        return self._task.args  # type: ignore[no-any-return]

    @property
    def task_id(self) -> str:
        """The same for all hosts."""
        return str(self._task._uuid)

    @property
    def task_name(self) -> str:
        return str(self._task.name)

    @property
    def module_name(self) -> str:
        """Below the collection, as in `internal.reap_clouds`."""
        return str(self._task.action).removeprefix("gpufleet.cloud.")

    def as_action(self, kind: type[A], arguments: Mapping[str, Any]) -> A:
        """Another action for the same host, to be run as a part of this task."""
        return self._spawn(kind, arguments, self._connection, self._templar, self.task_vars)

    def as_action_on(self, kind: type[A], name: str) -> A | None:
        """For another host, with its own variables. None unless that is reached by ssh, and stays the login user."""
        manager = self._task.get_variable_manager()
        variables = manager.get_vars(
            play=self._task.get_play(), host=manager._inventory.get_host(name), task=self._task
        )
        variables["ansible_search_path"] = self.task_vars.get("ansible_search_path", [])
        templar = self._templar.copy_with_new_env(available_variables=variables)
        transport = templar.template(variables.get("ansible_connection", context.CLIARGS.get("connection")))
        becomes = templar.template(variables.get("ansible_become", context.CLIARGS.get("become")))
        if transport not in _SSH or boolean(becomes, strict=False):
            return None
        connection = connection_loader.get("ssh", self._play_context)
        names = constants.config.get_plugin_vars("connection", connection._load_name)
        options = templar.template({one: variables[one] for one in names if one in variables})
        connection.set_options(var_options=_less_omitted(options))
        return self._spawn(kind, {}, connection, templar, variables)

    def _spawn(self, kind: type[A], arguments: Mapping[str, Any], connection: Any, templar: Any, variables: Any) -> A:
        task = copy.copy(self._task)
        task.args = dict(arguments)
        action = kind(task, connection, self._play_context, self._loader, templar, self._shared_loader_obj)
        action.task_vars = dict(variables)
        return action

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def no_log(self) -> bool:
        return bool(self._task.no_log)

    @property
    def playbook_folder(self) -> Path:
        return Path(self._loader.get_basedir())

    @property
    def loader_and_templar(self) -> tuple[Any, Any]:
        return self._loader, self._templar

    @property
    def becomes(self) -> bool:
        return bool(self._connection.become)

    @property
    def become_user(self) -> str | None:
        return str(self._connection.become.get_option("become_user") or "root") if self.becomes else None

    @property
    def vault_passwords(self) -> list[list[str]]:
        """With their labels."""
        secrets = self._loader._vault.secrets or []
        return [[str(label), secret.bytes.decode(errors="surrogateescape")] for label, secret in secrets]

    def variables_beside_inventory(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """Not templated, and the weakest first: the play's, those that tasks have set here, and the extra ones."""
        manager = self._task.get_variable_manager()
        facts = manager._nonpersistent_fact_cache.get(self.task_vars["inventory_hostname"], {})
        return dict(self._task.get_play().vars), dict(facts), dict(manager.extra_vars)

    @property
    def needs_no_sudo(self) -> bool:
        """Ansible calls no sudo for a user who is root already."""
        return self._get_remote_user() == "root" and not constants.BECOME_ALLOW_SAME_USER

    def template(self, raw: Mapping[str, Any]) -> dict[str, Any]:
        """Without the entries that come out as `omit`."""
        with _TEMPLATING:
            return _less_omitted(self._templar.template(dict(raw))) if raw else {}

    def module_defaults(self, keys: Sequence[str]) -> dict[str, Any]:
        """What the modules and groups in `keys` would get, were they called here."""
        # An inner block's entry replaces an outer one's whole.
        entries = {key: one for defaults in self._task.module_defaults or [] for key, one in defaults.items()}
        options: dict[str, Any] = {}
        with _TEMPLATING:
            for key in keys if entries else ():
                options |= self._templar.template(entries.get(key, {}))
        return _less_omitted(options)

    def task_environment(self) -> dict[str, str]:
        variables: dict[str, Any] = {}
        self._compute_environment_string(variables)
        return {name: str(value) for name, value in variables.items()}

    def environment_prefix(self) -> str:
        """The task's `environment`, to stand before a command."""
        with _TEMPLATING:
            return str(self._compute_environment_string())

    @property
    def is_pipelined(self) -> bool:
        return bool(self._is_pipelining_enabled("new"))

    def plain_ssh_command(self) -> list[str] | None:
        """Ansible's own, and so on its shared connection. None where that takes a password or become."""
        connection = self._connection
        if connection.transport != "ssh" or self.becomes or self._play_context.password:
            return None
        if self.connection_option("password") or self.connection_option("pkcs11_provider"):
            return None
        connection.host = connection.get_option("host")
        command = connection._build_command(connection.get_option("ssh_executable"), "ssh", connection.host)
        return list(map(os.fsdecode, command))

    def connection_option(self, name: str) -> Any:
        """None where the connection has no such option."""
        with contextlib.suppress(KeyError, AnsibleError):
            return self._connection.get_option(name)
        return None

    def reset_connection(self) -> None:
        """`meta: reset_connection` takes no condition before ansible-core 2.19."""
        self._connection.reset()

    def run_module(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self._execute_module(name, dict(arguments), task_vars=self.task_vars))

    def run_raw(self, command: str) -> int:
        """The exit status of a command that needs no Python."""
        return int(self._low_level_execute_command(command, sudoable=False)["rc"])

    def run_piped(self, command: str, data: bytes) -> tuple[int, str, str]:
        """As Ansible runs a pipelined module: with become and the environment. Gives its status, output and errors."""
        done = self._low_level_execute_command(f"{self.environment_prefix()} {command}", in_data=data)
        return int(done["rc"]), str(done["stdout"]), str(done["stderr"])

    def run_script(self, script: str, text: str = "") -> tuple[int, str, str]:
        """As the login user, without Python, and with `text` as its input. Gives its status, output and errors."""
        done = self._low_level_execute_command(script, sudoable=False, in_data=text.encode(errors="surrogateescape"))
        return int(done["rc"]), str(done["stdout"]), str(done["stderr"])

    def lookup(self, name: str, term: str, **options: Any) -> list[Any]:
        plugin = self._shared_loader_obj.lookup_loader.get(name, loader=self._loader, templar=self._templar)
        return list(plugin.run([term], self.task_vars, **options))

    @contextlib.contextmanager
    def remote_folder(self) -> Iterator[str]:
        try:
            yield self._make_tmp_path()
        finally:
            self.remove_remote_folder()

    def remove_remote_folder(self) -> None:
        shell = self._connection._shell
        with contextlib.suppress(AnsibleError):
            self._remove_tmp_path(shell.tmpdir)
        shell.tmpdir = None

    def put_file(self, local: str, folder: str, name: str) -> str:
        """Returns its path on the node, where the user that the task becomes can read it."""
        remote = str(self._transfer_file(local, f"{folder}/{name}"))
        if self.becomes:
            self._fixup_perms2((folder, remote), execute=True)
        return remote

    def fetch_file(self, remote: str, local: str) -> None:
        self._connection.fetch_file(remote, local)


class ModuleAction(CoreAction, NormalAction):  # type: ignore[misc]
    """For an action that stands in front of a module."""

    @property
    def is_local(self) -> bool:
        return self._connection.transport in ("local", "ansible.builtin.local")

    @property
    def is_async(self) -> bool:
        return bool(self._task.async_val)

    def add_to_environment(self, variables: Mapping[str, str]) -> None:
        self._task.environment = [*(self._task.environment or []), dict(variables)]

    def use_python(self, python: str) -> None:
        host_vars = self.task_vars
        if delegate := self._task.delegate_to:
            host_vars = dict(self.task_vars["ansible_delegated_vars"][delegate])
            self.task_vars["ansible_delegated_vars"] = {delegate: host_vars}
        host_vars["ansible_python_interpreter"] = python

    def run_as_task(self, module: str) -> dict[str, Any]:
        """As Ansible would run a task of that module with this task's arguments."""
        self._module = f"gpufleet.cloud.{module}"
        return dict(NormalAction.run(self, None, self.task_vars))

    def _execute_module(self, module_name: str | None = None, *args: Any, **kwargs: Any) -> Any:
        return super()._execute_module(module_name or self._module, *args, **kwargs)


class InventoryAction(CoreAction, AddHost):  # type: ignore[misc]
    def put_in_inventory(self, name: str, groups: Sequence[str], variables: Mapping[str, Any]) -> dict[str, Any]:
        self._task.args = {"name": name, "groups": list(groups), **variables}
        return dict(AddHost.run(self, None, self.task_vars))
