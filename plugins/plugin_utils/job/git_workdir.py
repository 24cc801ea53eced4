"""A workdir from a git repository. The controller clones it, so no key or token has to reach a node."""

from __future__ import annotations

import base64
import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from .. import compat

CLONE_SECONDS = 1800
_URL = re.compile(r"(?:https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+")
# A task file can come from anybody, and must not be able to have the token sent to a host of its choice.
_TOKEN_USERS = {"github.com": "x-access-token", "gitlab.com": "oauth2", "bitbucket.org": "x-token-auth"}


def is_url(text: object) -> bool:
    return bool(_URL.fullmatch(str(text).strip()))


@dataclass(frozen=True)
class Repository:
    url: str
    ref: str | None
    is_from_task: bool

    def __post_init__(self) -> None:
        if not is_url(self.url) or (self.is_from_task and self.url.startswith("file:")):
            raise invalid(f"workdir: '{printable(self.shown)}' is not the address of a git repository")
        if self.ref and not re.fullmatch(r"\w[\w./@+-]*", self.ref):
            raise invalid(f"workdir: '{printable(self.ref)}' is not a branch, a tag or a commit")

    @property
    def shown(self) -> str:
        return re.sub(r"^(https?://)[^/]*@", r"\1", self.url)

    def checkout(self) -> Path:
        """Made once in a run of Ansible, so that all nodes get the same commit."""
        base = compat.run_folder() / hashlib.sha256(f"{self.url} {self.ref}".encode()).hexdigest()[:16]
        base.mkdir(parents=True, exist_ok=True)
        folder = base / "workdir"
        with (base / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                shutil.rmtree(base / "draft", ignore_errors=True)
                (base / "draft").mkdir()
                self._clone(base / "draft")
                (base / "draft").rename(folder)
        return folder

    def _clone(self, folder: Path) -> None:
        self._git(folder, "init", "--quiet", "--template=")
        self._git(folder, "remote", "add", "origin", self.shown)
        target = "FETCH_HEAD"
        try:
            self._git(folder, "fetch", "--quiet", "--depth=1", "origin", self.ref or "HEAD")
        except FleetError:
            # A server gives no commit by its short name, and some give none without its history.
            self._git(folder, "fetch", "--quiet", "--tags", "origin")
            found = self._git(folder, "for-each-ref", "--format=%(refname)", f"refs/remotes/origin/{self.ref or ''}")
            target = found.partition("\n")[0] or self.ref or "HEAD"
        self._git(folder, "-c", "core.logAllRefUpdates=false", "checkout", "--quiet", "--detach", target, "--")
        if (folder / ".gitmodules").exists():
            self._git(folder, "submodule", "--quiet", "update", "--init", "--recursive")

    def _git(self, folder: Path, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=folder,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=CLONE_SECONDS,
                check=False,
                start_new_session=True,  # Without a terminal, ssh asks no question.
            )
        except FileNotFoundError:
            raise invalid("a git workdir needs git on the controller") from None
        except subprocess.TimeoutExpired:
            raise FleetError(Kind.UNAVAILABLE, f"{self.shown} was not cloned within {CLONE_SECONDS}s") from None
        if done.returncode:
            next_step = "A private repository needs your git login, GIT_TOKEN or GIT_SSH_KEY_PATH."
            at = f" at {self.ref}" if self.ref else ""
            raise invalid(f"could not clone {printable(self.shown)}{at}: {printable(done.stderr)}", next_step)
        return done.stdout

    def _environment(self) -> dict[str, str]:
        # A git hook that runs Ansible would otherwise have its own repository changed.
        variables = {
            name: one for name, one in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        }
        variables["GIT_TERMINAL_PROMPT"] = "0"
        if key := os.environ.get("GIT_SSH_KEY_PATH"):
            variables["GIT_SSH_COMMAND"] = f"ssh -o IdentitiesOnly=yes -i {shlex.quote(os.path.expanduser(key))}"
        if login := self._login():
            parts, count = urlsplit(self.shown), int(variables.get("GIT_CONFIG_COUNT") or 0)
            variables[f"GIT_CONFIG_KEY_{count}"] = f"http.{parts.scheme}://{parts.netloc}/.extraHeader"
            variables[f"GIT_CONFIG_VALUE_{count}"] = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
            variables["GIT_CONFIG_COUNT"] = str(count + 1)
        return variables

    def _login(self) -> str | None:
        if not self.url.startswith("http"):
            return None
        parts, token = urlsplit(self.url), os.environ.get("GIT_TOKEN", "").strip()
        if parts.username:
            return unquote(f"{parts.username}:{parts.password or ''}")
        is_trusted = not self.is_from_task or (parts.scheme == "https" and parts.hostname in _TOKEN_USERS)
        return f"{_TOKEN_USERS.get(parts.hostname or '', 'git')}:{token}" if token and is_trusted else None
