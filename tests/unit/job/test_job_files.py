"""Sending and fetching files: the controller's half against the node's, in one process."""

import io
import os
import subprocess

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.job import bundle, results
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.job.receiving import Receiver
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.system.machine import Machine, NodeError
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.system.packing import pack, unpack
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job import sending
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job.fetching import Destination


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def listed(folder):
    (mount,) = sending.Shipment([sending.Mount(folder, "x", is_workdir=True)], folder / "job-results", {}).listing()
    return {name for name, entry in mount["entries"].items() if entry[0] != "folder"}


@pytest.fixture
def here(tmp_path):
    (tmp_path / "here").mkdir()
    return tmp_path / "here"


@pytest.fixture
def there(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "node"))
    return tmp_path / "node/work"


def through_a_stream(members):
    bundle.write(stream := io.BytesIO(), members)
    return bundle.read(io.BytesIO(stream.getvalue()))


def send(here, *more, may_delete=True, check_mode=False):
    """The names of the files that moved."""
    shipment = sending.Shipment([sending.Mount(here, "~/work"), *more], here / "job-results", {})
    receiver = Receiver(Machine({}, check_mode), unpack(pack(shipment.listing())), may_delete)
    changed, unchanged = shipment.sort_out(receiver.compare())
    if not check_mode:
        receiver.receive(through_a_stream(bundle.of_files(changed.items())), unchanged)
    receiver.remember()
    return sorted(map(os.path.basename, changed.values()))


RULES = (
    "\ufeff*.log\r\n!keep.log\n/top\nbuild/\n!build/saved\ndoc/*.txt\n**/cache\na/**/z\nall/**\n!all/one\n"
    "#comment\n\\#hash\n\\!bang\nspace\\ \ntrailing  \n?.o\n*.py[cod]\nn[!0-9]\nd[[:digit:]]\n[z-a]x\né*\nodd[\n"
)
NAMES = """x.log keep.log sub/x.log sub/keep.log top sub/top build/saved sub/build/x other/build doc/a.txt
sub/doc/a.txt cache sub/deep/cache/x a/z a/b/c/z a/zz all/one all/two #comment #hash !bang space trailing a.o ab.o
doc/deep/a.txt m.pyc m.pyx n1 na d1 dx bx école sub/local sub/deep/local local"""


@pytest.mark.parametrize("start", ["", "sub"])
def test_gitignore_is_read_as_git_reads_it(here, there, start):
    fill(here, {**dict.fromkeys([*NAMES.split(), "space ", "sub/private"], ""), ".gitignore": RULES})
    fill(here, {"sub/.gitignore": "/local\n!x.log\n"})
    subprocess.run(["git", "init", "-q", here], check=True)
    fill(here, {".git/info/exclude": "private\n"})
    command = ["git", "-c", "core.excludesFile=", "ls-files", "-z", "--others", "--exclude-standard"]
    by_git = set(subprocess.check_output(command, cwd=here / start, text=True).split("\0")) - {""}
    assert listed(here / start) == by_git
    assert "keep.log" in by_git


def test_skyignore_takes_the_place_of_gitignore_and_a_named_folder_is_always_sent(here):
    fill(here, {".git/config": "", ".gitignore": "out\n*.bin", "out/a.bin": "", "job-results/1/x": "", "b": ""})
    assert listed(here) == {".gitignore", "b"}
    assert listed(here / "out") == {"a.bin"}
    fill(here, {".skyignore": "b\n.*"})
    assert listed(here) == {"out/a.bin"}


def test_a_second_send_moves_only_changes(here, there):
    fill(here, {"same": "1", "touched": "2", "edited": "3", "run.sh": "4", "-ö dir/new\nline": "5"})
    (here / "link").symlink_to("same")
    (here / "empty").mkdir()
    assert len(send(here, check_mode=True)) == 5
    assert not there.parent.exists()
    assert len(send(here)) == 5
    assert (os.readlink(there / "link"), (there / "empty").is_dir()) == ("same", True)
    assert send(here) == []

    fill(here, {"edited": "x"})
    for name in ("touched", "edited"):
        os.utime(here / name, (1, 1))
    (here / "run.sh").chmod(0o755)
    assert send(here) == ["edited"]
    assert os.access(there / "run.sh", os.X_OK)
    (there / "same").unlink()
    assert send(here) == ["same"]
    assert contents(there) == contents(here)


def test_only_what_was_sent_and_is_unchanged_is_ever_removed(here, there):
    fill(here, {"old/module.py": "", "model": "seed", "shape": "file"})
    send(here)
    fill(there, {"checkpoint": "precious", "model": "trained"})
    for name in ("old/module.py", "model", "shape"):
        (here / name).unlink()
    (here / "old").rmdir()
    fill(here, {"shape/inside": ""})
    send(here, may_delete=False)
    assert (there / "old/module.py").exists()
    send(here)
    assert contents(there) == {"checkpoint": "precious", "model": "trained", "shape/inside": ""}
    assert not (there / "old").exists()

    fill(there, {"out/result": "precious"})
    fill(here, {"out": ""})
    with pytest.raises(NodeError, match="folder with contents"):
        send(here)
    assert (there / "out/result").exists()


def test_a_mount_inside_the_workdir_holds_every_time(here, there):
    fill(here.parent, {"here/config": "default", "special": "special!"})
    mount = sending.Mount(here.parent / "special", "~/work/config")
    assert [send(here, mount), send(here, mount)] == [["special"], []]
    assert contents(there) == {"config": "special!"}


def test_a_transfer_that_breaks_off_leaves_the_old_file_and_no_draft(here, there):
    fill(here, {"model": "old"})
    send(here)
    (here / "model").write_bytes(bytes(3 * bundle.PIECE_BYTES))
    bundle.write(whole := io.BytesIO(), bundle.of_files([("0/model", str(here / "model"))]))
    listing = sending.Shipment([sending.Mount(here, "~/work")], here / "job-results", {}).listing()
    for length in (5, 100, bundle.PIECE_BYTES + 100, len(whole.getvalue()) - len(b"0\nnull\n")):
        with pytest.raises(bundle.BrokenBundleError):
            Receiver(Machine({}, False), listing, True).receive(bundle.read(io.BytesIO(whole.getvalue()[:length])), [])
        assert contents(there) == {"model": "old"}


def test_a_file_that_shrinks_while_it_is_read_is_not_taken_for_whole(here):
    fill(here, {"model": "0123456789"})
    members = bundle.of_files([("model", str(here / "model"))])
    member = next(members)
    fill(here, {"model": "01234"})
    with pytest.raises(OSError, match="shrank"):
        list(member.pieces)
    members.close()


def test_results_are_fetched_by_pattern_and_only_into_their_folder(here, there):
    fill(there, {"out/a/model": "1", "x.csv": "2", "y.txt": "3", "../notes": "4"})
    (there / "latest").symlink_to("out/a")
    found, unmatched = results.find(["out", "*.csv", "~/notes", "latest", "none*"], there)
    destination = Destination(here, "node")
    destination.unpack(through_a_stream(results.members({f"files/{name}": path for name, path in found.items()})))
    assert contents(here / "node") == {"out/a/model": "1", "x.csv": "2", "notes": "4", "latest/model": "1"}
    assert unmatched == ["none*"]
    assert destination.present()["files/x.csv"] == results.fingerprint(there / "x.csv")

    for key in ("files/../../escape", f"files/{here}/escape", "escape"):
        with pytest.raises(FleetError, match="sent a file with the name"):
            destination.unpack(through_a_stream(results.members({key: there / "x.csv"})))


@pytest.mark.parametrize("named_in", ["the usual place", "git's configuration"])
@pytest.mark.parametrize("is_repository", [True, False])
def test_what_gits_global_ignore_file_names_is_not_sent(here, tmp_path, monkeypatch, named_in, is_repository):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    if named_in == "the usual place":
        fill(tmp_path, {".config/git/ignore": ".env\r\n*.log"})
    else:
        included = "[core]\nexcludesFile = ~/my ignores"
        fill(tmp_path, {".gitconfig": "[include]\npath = more", "more": included, "my ignores": ".env\n*.log"})
    if is_repository:
        subprocess.run(["git", "init", "-q", here], check=True)
    fill(here, {".env": "", "sub/.env": "", "train.py": "", "a.log": "", "keep.log": "", ".gitignore": "!keep.log"})
    assert listed(here) == {".gitignore", "train.py", "keep.log"}


def test_results_behind_a_link_to_a_folder_are_found_and_a_loop_ends(here, tmp_path):
    fill(tmp_path, {"disk/step-1/weights": "", "here/out/loss": "", "here/train.py": ""})
    (here / "out/checkpoints").symlink_to(tmp_path / "disk")
    (here / "out/latest").symlink_to("checkpoints/step-1")
    (here / "out/up").symlink_to("..")
    (tmp_path / "disk/again").symlink_to(here / "out")
    found, unmatched = results.find(["out"], here)
    assert (sorted(found), unmatched) == (["out/checkpoints/step-1/weights", "out/latest/weights", "out/loss"], [])


def test_a_pattern_that_gives_no_file_is_reported_unless_it_is_optional(here):
    fill(here, {"outputs/model": "", "plots/a.png": ""})
    (here / "empty").mkdir()
    (here / "broken").symlink_to("nowhere")
    found, unmatched = results.find(["output", "empty", "broken", "optional:core*", "optional: plots"], here)
    assert (list(found), unmatched) == (["plots/a.png"], ["output", "empty", "broken"])


def test_what_git_tracks_is_sent_even_if_it_is_ignored(here):
    fill(here, {".gitignore": "*.bin\nbuild", "a.bin": "", "b.bin": "", "build/x/keep": "", "build/x/drop": ""})
    fill(here, {"build/.gitignore": "!drop"})
    subprocess.run("git init -q && git add -f a.bin build/x/keep", shell=True, cwd=here, check=True)
    assert listed(here) == {".gitignore", "a.bin", "build/x/keep"}


def test_a_link_out_of_the_workdir_is_named_and_yields_to_the_nodes_folder(here, there):
    fill(here, {"sub/a": ""})
    for name, target in {"results": "/mnt/results", "up": "../x", "sub/near": "../results", "top": ".."}.items():
        (here / name).symlink_to(target)
    links = sending.Shipment([sending.Mount(here, "x")], here / "job-results", {}).outward_links()
    assert links == [f"{here}/results -> /mnt/results", f"{here}/top -> ..", f"{here}/up -> ../x"]
    send(here)
    (there / "results").unlink()
    fill(there, {"results/model": "precious"})
    send(here)
    assert (there / "results/model").read_text() == "precious"
