"""Who may log in: what people type, the plan for each node, and the commands, run by a real shell."""

import subprocess

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.keys import authorized_keys
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.keys.authorized_keys import Node
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.keys.wanted import Wanted
from emulated import public_key

ALICE, BOB, CAROL, HEAD = map(public_key, range(1, 5))
NOTHING = Wanted.parse(None, None)


def node(launch, *lines):
    return Node(f"gcp-0000000{launch}-{launch}-abcdef", lines)


def plan(me, cluster, wanted, departed=()):
    return authorized_keys.plan(me, authorized_keys.heritage([*departed, *cluster]), wanted)


def test_keys_as_people_give_them(tmp_path):
    (tmp_path / "a.pub").write_bytes(f"\ufeff{ALICE} Smith, Alice\r\n\r\n".encode())
    (tmp_path / "team").write_text(f"# ours\n{BOB}\n{ALICE}\n")
    for given in (f"{tmp_path}/a.pub, {tmp_path}/team", [f"{ALICE} Smith, Alice", BOB], f" {ALICE} x\r\n\r\n{BOB}\r\n"):
        assert list(map(str, Wanted.parse(given, "").added)) == [ALICE, BOB]
    printed = subprocess.run(
        ["ssh-keygen", "-lf", tmp_path / "team"], capture_output=True, text=True, check=True
    ).stdout
    fingerprints = [line.split()[1] for line in printed.splitlines()]
    assert Wanted.parse(None, ",".join(fingerprints)) == Wanted.parse([], [ALICE, BOB])


@pytest.mark.parametrize(
    ("added", "revoked", "hint"),
    [
        ("ssh-ed25519", None, "Ansible splits -e at spaces"),
        (ALICE[:-8], None, "node_authorized_keys: line 1 of the value"),
        (None, "~/nobody.pub", "node_revoked_keys: '~/nobody.pub' is neither"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2", None, "holds a private key"),
        ("-----BEGIN OPENSSH PRIVATE KEY----- hunter2", None, "holds a private key"),
        (ALICE, f"{ALICE} old", "in both"),
    ],
)
def test_bad_keys(added, revoked, hint):
    with pytest.raises(FleetError, match=hint) as error:
        Wanted.parse(added, revoked)
    assert "hunter2" not in str(error.value)


def test_a_new_node_inherits_once_and_no_key_of_our_roles():
    restricted = f'from="10.0.0.0/8",no-pty {CAROL} by hand'
    head = node(1, ALICE, f"{HEAD} gpufleet-cluster", f"# {public_key(9)}")
    worker = node(1, restricted, f'command="x" {public_key(8)} gpufleet-job:a/b')
    new = node(2, BOB)
    assert not any(plan(old, [head, worker, new], NOTHING) for old in (head, worker))
    change = plan(new, [head, worker, new], NOTHING)
    assert set(change.added[:-1]) == {ALICE, restricted}
    settled = node(2, BOB, change.added[-1])
    assert not plan(settled, [head, worker, settled], NOTHING)
    assert plan(new, [new], Wanted.parse(None, CAROL), departed=[head, worker]).added[:-1] == [ALICE]
    mine = Node(None, [BOB])
    assert not plan(mine, [Node(None, [ALICE]), mine], NOTHING)


def test_the_commands_keep_every_other_byte_and_follow_a_link(home):
    def run(script, text=""):
        done = subprocess.run(["sh", "-c", script], input=text.encode(), capture_output=True, check=True)
        return authorized_keys.lines_in(done.stdout.decode(errors="surrogateescape"))

    assert run(authorized_keys.READ) == []
    (home / ".ssh").mkdir(exist_ok=True)
    (home / "keys").write_bytes(f"{ALICE} Zo".encode() + b"\xeb\n" + f"{BOB}\nno-pty {BOB} again".encode())
    (home / ".ssh/authorized_keys").symlink_to(home / "keys")
    for wanted in (Wanted.parse(f"{CAROL} $(id) gpufleet-cluster", None), Wanted.parse(None, BOB)):
        me = Node(None, run(authorized_keys.READ))
        run(authorized_keys.CHANGE, plan(me, [me], wanted).as_input)
    assert (
        home / "keys"
    ).read_bytes() == f"{ALICE} Zo".encode() + b"\xeb\n" + f"{CAROL} $(id) gpufleet cluster\n".encode()
    assert ((home / "keys").stat().st_mode & 0o777, list(home.glob("keys.*"))) == (0o600, [])
