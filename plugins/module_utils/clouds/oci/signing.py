"""Signing requests, which the `oci` package does, with an API key or a session's token."""

from __future__ import annotations

import base64
import json
from abc import ABC, abstractmethod
from email.utils import formatdate
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ...base.clock import Clock
from ...base.errors import FleetError, Kind
from ...driver import Login
from ...http import replies
from ...spec import settings
from .credentials import SECURITY_TOKEN, Credentials, read_file
from .endpoints import region_name

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from requests import PreparedRequest

HEADERS = ("date", "(request-target)", "host")
BODY_HEADERS = ("content-length", "content-type", "x-content-sha256")


class Signer:
    def __init__(self, key_id: str, key: RSAPrivateKey, clock: Clock, headers: tuple[str, ...] = HEADERS) -> None:
        import oci.signer

        self._clock = clock
        self._signer = oci.signer.AbstractBaseSigner()
        self._signer.create_signers(key_id, key, list(headers), list(BODY_HEADERS))

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        request.headers["date"] = formatdate(self._clock.now(), usegmt=True)
        # The SDK signs the URL's host, and OCI checks the header's.
        url, parts = request.url, urlsplit(str(request.url))
        request.url = parts._replace(netloc=str(request.headers.get("Host", parts.netloc))).geturl()
        self._signer(request)
        request.url = url
        return request


class Principal(ABC):
    """Whoever the requests come from."""

    login: Login
    secrets: tuple[str, ...] = ()

    @abstractmethod
    def tenancy(self) -> str: ...

    @abstractmethod
    def region(self) -> str:
        """One that the tenancy subscribes to."""

    @abstractmethod
    def sign(self, request: PreparedRequest) -> PreparedRequest: ...

    @abstractmethod
    def renew(self) -> None:
        """OCI has turned a signature down."""


class User(Principal):
    def __init__(self, credentials: Credentials, clock: Clock) -> None:
        self._fields, self._clock = credentials.fields, clock
        self._has_token = credentials.method == SECURITY_TOKEN
        self._key = load_key(self._fields["key_content"], self._fields.get("pass_phrase"))
        self.renew()
        self.secrets = (self._key_id.removeprefix("ST$"), self._fields["key_content"])
        self.login = Login(credentials.source, self._has_token, token_expiry(self._key_id) if self._has_token else None)

    def tenancy(self) -> str:
        return self._fields["tenancy"]

    def region(self) -> str:
        return region_name(self._fields["region"])

    def sign(self, request: PreparedRequest) -> PreparedRequest:
        return self._signer(request)

    def renew(self) -> None:
        """`oci session refresh` may have rewritten the token's file during a long run."""
        fields = self._fields
        if self._has_token:
            token = read_file("security token file", fields["security_token_file"])
            self._key_id = f"ST${settings.api_key('oci_security_token_file', token)}"
        else:
            self._key_id = f"{fields['tenancy']}/{fields['user']}/{fields['fingerprint'].lower()}"
        self._signer = Signer(self._key_id, self._key, self._clock)


@lru_cache(maxsize=4)
def load_key(text: str, pass_phrase: str | None = None) -> RSAPrivateKey:
    import oci.exceptions
    import oci.signer
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

    try:
        key: Any = oci.signer.load_private_key(text.encode(), pass_phrase.encode() if pass_phrase else None)
    except oci.exceptions.MissingPrivateKeyPassphrase:
        raise FleetError(Kind.AUTH, "the key needs a pass phrase", "Set oci_pass_phrase.") from None
    except (oci.exceptions.InvalidPrivateKey, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        problem = "the key is no private RSA key in PEM form, or its pass phrase is wrong"
        raise FleetError(Kind.AUTH, problem, "Give the private half of the API key.")
    return key


def token_expiry(token: str) -> float | None:
    try:
        return replies.number(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return None
