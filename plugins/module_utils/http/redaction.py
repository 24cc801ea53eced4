"""Taking the secrets out of requests and replies: by the field's name, by their form, and by having seen them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from ..model.marks import LABEL_PREFIX

HIDDEN = "********"
SHORTEST_SECRET = 6  # Hiding a shorter one wherever it occurs would garble the log, and so give it away.
_SECRET_NAME = re.compile(
    r"(?i)token(?!_?type)|secret|pass(word|phrase|wd)|key$|assertion|signature|credential|certificate|cookie|jupyter"
    r"|user_?data|script$|email"
)
_HARMLESS_NAME = re.compile(r"(?i)(next_?)?page_?token|(next|client)token|(.*\.)?(key|httptokens)")
_SAFE_HEADERS = re.compile(
    r"(?i)content-type|date|retry-after|etag|opc-(next-page|retry-token)|.*request-id|.*ratelimit.*"
)
_SECRET_FORM = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*-----|$)|\beyJ[\w-]+\.[\w.-]+|\bya29\.[\w.-]+"
    r"|(?<=//)[^/\s@]+(?=@)|(?i:(?<=token=)|(?<=key=)|(?<=secret=)|(?<=signature=))[^&\s]+",
    re.DOTALL,
)


class Redactor:
    def __init__(self) -> None:
        self._secrets: frozenset[str] = frozenset()

    def learn(self, secrets: Iterable[str]) -> None:
        self._secrets |= {secret for secret in secrets if len(secret) >= SHORTEST_SECRET}

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _SECRET_FORM.sub(HIDDEN, text)

    def headers(self, headers: Mapping[str, Any]) -> dict[str, str]:
        """Any header may carry a credential, so only known ones show their value."""
        self.learn([str(headers.get("Authorization", "")).partition(" ")[2]])
        return {name: self.text(str(one)) if _SAFE_HEADERS.fullmatch(name) else HIDDEN for name, one in headers.items()}

    def form(self, encoded: str) -> Any:
        return self._value(dict(parse_qsl(encoded)))

    def body(
        self, content: bytes, *, may_be_a_secret: bool = False, decode: Callable[[bytes], Any] | None = None
    ) -> Any:
        """JSON by its fields. Other text is shown only where it cannot be a bare token or key."""
        try:
            parsed = (decode or json.loads)(content)
        except (ValueError, RecursionError):
            parsed = content.decode(errors="replace")
        if may_be_a_secret and not isinstance(parsed, (dict, list)):
            return HIDDEN if content else ""
        return self._value(parsed)

    def _value(self, value: Any, *, is_metadata: bool = False) -> Any:
        if isinstance(value, dict):
            # Metadata holds whatever a machine's owner put there. Only our own entries are known to be harmless.
            is_ours = str(value.get("key")).startswith(LABEL_PREFIX)
            return {name: self._field(name, one, is_metadata and not is_ours) for name, one in value.items()}
        if isinstance(value, list):
            return [self._value(item, is_metadata=is_metadata) for item in value]
        if isinstance(value, str):
            return HIDDEN if is_metadata else self.text(value)
        return value

    def _field(self, name: str, value: Any, is_metadata: bool) -> Any:
        if _HARMLESS_NAME.fullmatch(name) or name.startswith(LABEL_PREFIX):
            return self._value(value)
        if _SECRET_NAME.search(name) and value:
            self.learn([value] if isinstance(value, str) else [])
            return HIDDEN
        return self._value(value, is_metadata=is_metadata or name.lower().endswith("metadata"))
