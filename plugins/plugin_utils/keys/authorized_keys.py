"""A node's ~/.ssh/authorized_keys: the commands that read and change it, and what must change.

They need neither root nor Python, so that they serve every node.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils.base.values import Json
from ...module_utils.spec import ssh_keys
from ...module_utils.spec.ssh_keys import PublicKey
from .wanted import Wanted

_BEGIN = "gpufleet-keys:"
_FILE = '"$HOME/.ssh/authorized_keys"'
READ = f"echo; echo {_BEGIN}; if [ -e {_FILE} ]; then cat {_FILE}; fi"
# Its input has lines to add after a plus, and key bodies to remove after a minus. It works on the file as it is by
# then, since a job that starts or ends changes it too.
CHANGE = "; ".join(
    [
        f'set -e; umask 077; mkdir -p "$HOME/.ssh"; touch {_FILE}; file=$(readlink -f {_FILE})',
        """draft=$(mktemp "$file.XXXXXX"); trap 'rm -f "$draft" "$draft.in" "$draft.out"' EXIT""",
        """cat >"$draft.in"; sed -n 's/^-//p' "$draft.in" >"$draft.out\"""",
        'if [ -s "$draft.out" ]; then grep -avFf "$draft.out" "$file" || [ $? = 1 ]; else awk 1 "$file"; fi >"$draft"',
        """sed -n 's/^+//p' "$draft.in" >>"$draft"; mv "$draft" "$file\"""",
    ]
)
# The head's, a job's and the shared folder's keys, which their own roles put where they belong.
_OF_OUR_ROLES = re.compile(r".* gpufleet-(cluster|job|shared-folder)\S*")
_KEY = re.compile(r"(?:^|\s)((?:ssh|ecdsa|sk)-\S+\s+[A-Za-z0-9+/]+=*)(?=\s|$)")
_INHERITED = "# gpufleet.cloud: has the keys of the earlier nodes, as {node_id}"
_ADDED_BY_GOOGLE = "# Added by Google"


@dataclass(frozen=True)
class Node:
    id: str | None  # None on a host that was not rented.
    lines: Sequence[str]

    @property
    def launch_id(self) -> str:
        return self.id.split("-")[1] if self.id and self.id.count("-") == 3 else ""

    @property
    def keys(self) -> dict[PublicKey, str]:
        """With their lines, options and all."""
        return {key: line for line in self.lines if (key := key_of(line)) and not _OF_OUR_ROLES.fullmatch(line)}

    def is_kept_by_google(self, key: PublicKey) -> bool:
        pairs = zip(self.lines, self.lines[1:], strict=False)
        return any(above == _ADDED_BY_GOOGLE and key_of(line) == key for above, line in pairs)


@dataclass(frozen=True)
class Change:
    added: list[str]
    removed: list[PublicKey]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    @property
    def as_input(self) -> str:
        return "".join([*(f"+{line}\n" for line in self.added), *(f"-{key.body}\n" for key in self.removed)])


def lines_in(output: str) -> list[str]:
    """Of READ, after whatever a login script has printed."""
    text = output.partition(_BEGIN)[2].encode(errors="replace").decode()  # A comment may be in any code page.
    return [line.strip() for line in text.split("\n") if line.strip()]


def key_of(line: str) -> PublicKey | None:
    found = () if line.startswith("#") else _KEY.findall(line)
    return next(filter(None, map(ssh_keys.parse_line, found)), None)


def heritage(nodes: Sequence[Node]) -> Json:
    """What a new node takes from the earlier ones. Those that this run has replaced count, as they were before it."""
    first_launch = min(node.launch_id for node in nodes)
    earlier = [node for node in nodes if not _is_new(node, first_launch)]
    return {"first_launch": first_launch, "lines": list(dict.fromkeys(line for node in earlier for line in node.lines))}


def _is_new(node: Node, first_launch: str) -> bool:
    return node.launch_id != first_launch and _INHERITED.format(node_id=node.id) not in node.lines


def plan(me: Node, inheritance: Json, wanted: Wanted) -> Change:
    is_heir = bool(me.launch_id) and _is_new(me, inheritance["first_launch"])
    # Of two lines for one key, the earlier node's holds.
    inherited = Node(None, inheritance["lines"][::-1]).keys if is_heir else {}
    # A comment such as gpufleet-cluster would make the line look like another role's.
    asked = {key: f"{key} {key.comment.replace('gpufleet-', 'gpufleet ')}".strip() for key in wanted.added}
    present = me.keys
    added = [
        line
        for key, line in (inherited | asked).items()
        if key not in present and key.fingerprint not in wanted.revoked
    ]
    added += [_INHERITED.format(node_id=me.id)] if is_heir else []
    return Change(added, [key for key in present if key.fingerprint in wanted.revoked])
