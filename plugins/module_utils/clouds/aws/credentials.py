"""Finding AWS credentials and signing with them, which is all that botocore does here."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...base import values
from ...base.errors import FleetError, Kind, OutageError, printable
from ...driver import Login
from ...spec import settings
from . import endpoints
from .api_errors import CLOUD

if TYPE_CHECKING:
    from requests import PreparedRequest

_LOGIN_SETTINGS = ("aws_access_key_id", "role_arn", "sso_session", "sso_start_url", "credential_process")
_FROM_METADATA = ("Ec2InstanceMetadata", "EcsContainer")
_LONGEST_CHAIN = 20


class Credentials:
    """`load` gives botocore's credentials. It may send requests, so it waits for the first signature."""

    def __init__(self, load: Callable[[], Any], login: Login, key: object, home_region: str) -> None:
        self.login, self.key, self.home_region = login, key, home_region  # `key` changes with the credentials.
        self.options: dict[str, Any] = {}  # Those that choose these credentials, and are no secret.
        self.secrets: list[str] = []  # AWS quotes a request's token when its signature is wrong.
        self._load, self._loaded, self._lock = load, None, threading.Lock()

    def sign(self, service: str, region: str, request: PreparedRequest) -> PreparedRequest:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        signed = {
            name: request.headers[name] for name in ("Host", "Content-Type", "X-Amz-Target") if name in request.headers
        }
        draft = AWSRequest(request.method, request.url, signed, request.body)
        SigV4Auth(self._frozen(), service, region).add_auth(draft)
        request.headers.update(draft.headers.items())
        return request

    def _frozen(self) -> Any:
        """Asked for each request, so that those which run out are renewed."""
        from botocore import exceptions

        try:
            with self._lock:
                self._loaded = self._loaded or self._load()
                if self._loaded is None:
                    raise exceptions.NoCredentialsError
                frozen = self._loaded.get_frozen_credentials()
                self.secrets += [one for one in frozen[:3] if one and one not in self.secrets]
                return frozen
        except (exceptions.BotoCoreError, exceptions.ClientError, OSError, ValueError, RuntimeError) as error:
            problem = f"could not log in with {self.login.source}: {printable(error)}"
            status = getattr(error, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            if isinstance(error, (exceptions.ConnectionError, exceptions.HTTPClientError)) or status >= 500:
                raise OutageError(Kind.UNAVAILABLE, problem, "Run again.", cloud=CLOUD) from None
            is_sso = isinstance(error, (exceptions.SSOError, exceptions.TokenRetrievalError))
            next_step = "Run 'aws sso login'." if is_sso else "Check the credentials."
            raise FleetError(Kind.AUTH, problem, next_step, cloud=CLOUD) from None


def find(params: Mapping[str, Any]) -> Credentials | None:
    """Our own keys, then our profile or the metadata server, then AWS's variables, then its files. No request."""
    from botocore.credentials import Credentials as Keys

    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    keys = [settings.find(params, name) for name in names]
    if not any(keys[:2]) and not settings.setting(params, "aws_profile") and not _may_ask_metadata(params):
        keys = [settings.find({}, name, name.upper()) for name in names]
    if not any(keys[:2]):
        return _from_files(params)
    key_id, secret, token = keys
    if not (key_id and secret):
        raise FleetError(Kind.AUTH, "an access key needs both its id and its secret", "Give both, or neither.")
    texts = [one and settings.api_key(name, one.value) for name, one in zip(names, keys, strict=True)]
    login = Login(key_id.source, expires=bool(token))
    return Credentials(lambda: Keys(*texts), login, texts[0], endpoints.home_region(params))


def _may_ask_metadata(params: Mapping[str, Any]) -> bool:
    return settings.switch(params, "aws_use_metadata_server")


def _from_files(params: Mapping[str, Any]) -> Credentials | None:
    from botocore.exceptions import BotoCoreError

    name, may_ask = settings.setting(params, "aws_profile", "AWS_PROFILE"), _may_ask_metadata(params)
    session = _session(params, name)
    try:
        profiles = session.full_config["profiles"]
    except (BotoCoreError, UnicodeError) as error:
        next_step = "Repair it, and save it as UTF-8 without a byte-order mark."
        raise FleetError(Kind.AUTH, printable(error), next_step) from None
    if name and name not in profiles:
        known = ", ".join(map(printable, sorted(profiles))) or "none"
        raise FleetError(Kind.AUTH, f"there is no profile {printable(name)}", f"The profiles are: {known}.")
    chain = list(_chain(profiles, name or "default"))
    _refuse_unfit(chain, may_ask)
    profile = chain[0] if chain else {}
    if os.environ.get("AWS_WEB_IDENTITY_TOKEN_FILE") and not name:
        login = Login("the variable AWS_WEB_IDENTITY_TOKEN_FILE")
    elif any(setting in profile for setting in (*_LOGIN_SETTINGS, "login_session")):
        expires = any(setting.startswith(("sso_", "login_", "aws_session")) for one in chain for setting in one)
        login = Login(f"the profile {printable(name or 'default')}", expires)
    elif may_ask:
        login = Login("the metadata server")
    else:
        return None
    region = endpoints.home_region(params, profile.get("region"))
    session.set_config_variable("region", region)

    def load() -> Any:
        resolver = session.get_component("credential_provider")
        for provider in ("env", *(() if may_ask else ("iam-role", "container-role"))):
            resolver.remove(provider)
        return resolver.load_credentials()

    found = Credentials(load, login, (chain, os.environ.get("AWS_ROLE_ARN")), region)
    found.options = {key: one for key, one in (("aws_profile", name), ("aws_use_metadata_server", may_ask)) if one}
    return found


def _chain(profiles: Mapping[str, Any], name: str) -> Iterator[Mapping[str, Any]]:
    """A profile, and those from which it assumes its role."""
    for __ in range(_LONGEST_CHAIN):
        if name not in profiles:
            return
        yield profiles[name]
        if profiles[name].get("source_profile", name) == name:
            return
        name = profiles[name]["source_profile"]


def _refuse_unfit(chain: list[Mapping[str, Any]], may_ask_metadata: bool) -> None:
    if any("mfa_serial" in one and "role_arn" in one for one in chain):
        next_step = "Export its keys with 'aws configure export-credentials --format env'."
        raise FleetError(Kind.AUTH, "the profile asks for an MFA code, which nobody could type here", next_step)
    if not may_ask_metadata and any(one.get("credential_source") in _FROM_METADATA for one in chain):
        next_step = "Set aws_use_metadata_server to allow that."
        raise FleetError(Kind.AUTH, "the profile gets its credentials from a metadata server", next_step)


def _session(params: Mapping[str, Any], profile: str | None) -> Any:
    import botocore.session
    from botocore.config import Config

    # An empty AWS_PROFILE would be looked up as a name.
    session: Any = botocore.session.Session({"profile": (None, None, None, None)}, profile=profile)
    session.set_config_variable("defaults_mode", "standard")  # `auto` asks the metadata server for the region.
    session.set_config_variable("ignore_configured_endpoint_urls", True)
    session.set_default_client_config(Config(connect_timeout=10, read_timeout=30, retries={"max_attempts": 3}))
    if endpoints.override(params):
        create_client = session.create_client

        def redirected(service: str, *arguments: Any, **options: Any) -> Any:
            region = values.text(getattr(options.get("config"), "region_name", None)) or endpoints.home_region(params)
            return create_client(
                service, *arguments, **options | {"endpoint_url": endpoints.url(params, service, region)}
            )

        # botocore makes its own calls to STS and SSO.
        session.create_client = redirected
        session.set_config_variable("ec2_metadata_service_endpoint", endpoints.url(params, "", endpoints.USUAL_REGION))
    return session
