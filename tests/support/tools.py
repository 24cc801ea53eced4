"""Tools that cannot share the development environment. Each is installed into .cache/tools when first needed."""

import contextlib
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from shell import ROOT

CACHE = ROOT / ".cache/tools"
# The last major release of the `ansible` package that holds awx.awx.
ANSIBLE_WITH_AWX = "ansible==13.8.0"
# Its other dependencies come from the development environment, whose ansible-lint is newer than it asks for.
GALAXY_IMPORTER = ("galaxy-importer==0.4.44", "markdown==3.11.4", "nh3==0.3.8", "semantic-version==2.10.0")
SKYPILOT = "skypilot==0.14.1"
MOTO = "moto[server]==5.2.7"
PYTHON_OF_NEWEST_CORE = (3, 13)
PYTHONS_OF_CORE_2_16 = ((3, 10), (3, 11), (3, 12))


def install(*command, cwd=None, **variables):
    """Runs a command that needs the package index, and so not under the network guard."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def _pip(*arguments, python=sys.executable):
    install(sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", "--quiet", *arguments)


@contextlib.contextmanager
def _locked(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def once(name, inputs, fill):
    """The tool's folder, made anew if its inputs have changed or an earlier install was cut short."""
    folder, digest = CACHE / name, hashlib.sha256(repr(inputs).encode()).hexdigest()
    with _locked(name):
        if not (folder / digest).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / digest).touch()
    return folder


def awx_collection():
    """A collections path that holds awx.awx."""

    def fill(folder):
        any_python = ("--only-binary", ":all:", "--python-version", "3.12")
        _pip("download", "--no-deps", *any_python, "--dest", folder, ANSIBLE_WITH_AWX)
        (wheel,) = folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            wanted = [name for name in archive.namelist() if name.startswith("ansible_collections/awx/")]
            archive.extractall(folder, wanted)
        wheel.unlink()

    return once("awx", ANSIBLE_WITH_AWX, fill)


def galaxy_importer():
    """A folder for PYTHONPATH."""
    return once(
        "galaxy-importer",
        (GALAXY_IMPORTER, sys.version),
        lambda folder: _pip("install", "--no-deps", "--no-compile", "--target", folder, *GALAXY_IMPORTER),
    )


def _own_environment(name, requirement):
    def fill(folder):
        install(sys.executable, "-m", "venv", "--without-pip", folder)
        _pip("install", "--no-compile", requirement, python=folder / "bin/python")

    return once(name, (requirement, sys.version), fill) / "bin"


def skypilot():
    """The Python of an environment with SkyPilot."""
    return _own_environment("skypilot", SKYPILOT) / "python"


def moto_server():
    return _own_environment("moto", MOTO) / "moto_server"


@functools.cache
def pythons():
    """The interpreters at hand, by version."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    on_path = (shutil.which(f"python3.{minor}") for minor in range(10, 30))
    found = {sys.version_info[:2]: os.path.realpath(sys.executable)}
    for path in (*filter(None, on_path), *sorted(pyenv.glob("versions/3.[1-9][0-9].*/bin/python"))):
        probe = [path, "-I", "-c", "import ssl, sys; print(*sys.version_info[:2], sys.executable, sep='\\n')"]
        # An inactive pyenv shim fails.
        if lines := subprocess.run(probe, capture_output=True, text=True, check=False).stdout.splitlines():
            found.setdefault((int(lines[0]), int(lines[1])), lines[2])
    return found


def _newest_python():
    """With an older one, pip would quietly take an older ansible-core."""
    if max(pythons()) >= PYTHON_OF_NEWEST_CORE:
        return pythons()[max(pythons())]
    wanted = "python={}.{}".format(*PYTHON_OF_NEWEST_CORE)
    assert shutil.which("micromamba"), f"the newest ansible-core needs {wanted}: install it, or micromamba"
    create = ("micromamba", "create", "--yes", "--channel", "conda-forge", wanted, "--prefix")
    return once("python", wanted, lambda folder: install(*create, folder / "env")) / "env/bin/python"


def ansible_core(which):
    """The bin folder of an environment with the run-time packages and the `oldest` or `newest` ansible-core.

    None if no Python at hand can run the oldest.
    """
    if which == "newest":
        python, core = _newest_python(), "ansible-core"
    else:
        python, core = next(filter(None, map(pythons().get, PYTHONS_OF_CORE_2_16)), None), "ansible-core==2.16.*"
    if not python:
        return None
    packages = (ROOT / "requirements.txt").read_text()
    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("ansible")]

    def fill(folder):
        install(python, "-m", "venv", "--without-pip", folder)
        (folder / "pins.txt").write_text("\n".join(pins))
        wanted = (core, "--requirement", ROOT / "requirements.txt", "--constraint", folder / "pins.txt")
        _pip("install", "--no-compile", *wanted, python=folder / "bin/python")

    return once(f"core-{which}", (python, core, packages, pins), fill) / "bin"


# ansible-test would fetch this script from a host that is no package index. It takes a cached one instead.
_PIP_BOOTSTRAP = """
import ensurepip, pathlib, runpy, sys
sys.path.insert(0, str(next(pathlib.Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"))))
sys.argv[1:] = ["install", *(word for word in sys.argv[1:] if word not in ("--no-setuptools", "--no-wheel"))]
runpy.run_module("pip", run_name="__main__")
"""


def ansible_test_home():
    """A home for ansible-test, which keeps an environment there for each of its checks."""
    from ansible_test._internal.python_requirements import get_venv_packages

    pip = get_venv_packages(type("Python", (), {"version": ""}))["pip"]

    def fill(folder):
        script = folder / f".ansible/test/cache/get_pip_{pip.replace('.', '_')}.py"
        script.parent.mkdir(parents=True)
        script.write_text(_PIP_BOOTSTRAP)
        for settings in (".config/pip", ".pip"):
            if (Path.home() / settings).exists():
                (folder / settings).parent.mkdir(exist_ok=True)
                (folder / settings).symlink_to(Path.home() / settings)

    return once("ansible-test", (pip, _PIP_BOOTSTRAP), fill)
