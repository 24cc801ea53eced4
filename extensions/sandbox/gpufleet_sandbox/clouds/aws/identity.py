"""Keys, Signature Version 4, roles, SSO and the metadata server."""

from __future__ import annotations

import calendar
import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass

from ..base import timestamp
from ..server import ApiError, Reply, Request
from .wire import Actions, Call, Json, refuse

ACCOUNT = "123456789012"
MAX_SKEW_SECONDS = 900
_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>[^/]+)/"
    r"(?P<scope>[0-9]{8}/(?P<region>[^/]+)/(?P<service>[^/]+)/aws4_request), ?"
    r"SignedHeaders=(?P<headers>[a-z0-9;-]+), ?Signature=(?P<signature>[0-9a-f]{64})"
)
# By service: the status and the code for a key that is not known, and for a wrong signature.
_REFUSALS = {
    "ec2": (401, "AuthFailure", "AuthFailure"),
    "sts": (403, "InvalidClientTokenId", "SignatureDoesNotMatch"),
}


@dataclass(frozen=True)
class Key:
    id: str
    secret: str
    token: str | None = None
    expires_at: float = float("inf")


def scope_of(request: Request) -> tuple[str, str] | None:
    """The service and the region for which it was signed."""
    signed = _AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))
    return (signed["service"], signed["region"]) if signed else None


def not_authenticated(service: str, *, is_known: bool = False) -> ApiError:
    status, *codes = _REFUSALS.get(service, (400, "UnrecognizedClientException", "InvalidSignatureException"))
    return refuse(codes[is_known], "AWS was not able to validate the provided access credentials", status, service)


class Identity:
    """Signatures and tokens go by the real time, as botocore's do."""

    def __init__(self, secret: str) -> None:
        self.own_key = Key(f"AKIA{secrets.token_hex(8).upper()}", secret)
        self.keys = {self.own_key.id: self.own_key}
        self.account = ACCOUNT
        self.sso_token = secrets.token_hex(16)
        self.session_seconds = 3600
        self._metadata_token = secrets.token_hex(16)

    def verify(self, request: Request) -> None:
        signed = _AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))
        if not signed:
            raise refuse("MissingAuthenticationToken", "Request is missing Authentication Token", 401)
        service, key, sent_at = signed["service"], self.keys.get(signed["key"]), request.headers.get("x-amz-date", "")
        if key is None or key.token != request.headers.get("x-amz-security-token"):
            raise not_authenticated(service)
        names = signed["headers"].split(";")
        headers = "".join(f"{name}:{' '.join(request.headers.get(name, '').split())}\n" for name in names)
        canonical = f"{request.method}\n{request.target}\n\n{headers}\n{signed['headers']}\n{_digest(request.raw_body)}"
        secret = f"AWS4{key.secret}".encode()
        for part in (
            *signed["scope"].split("/"),
            f"AWS4-HMAC-SHA256\n{sent_at}\n{signed['scope']}\n{_digest(canonical.encode())}",
        ):
            secret = hmac.digest(secret, part.encode(), "sha256")
        if secret.hex() != signed["signature"] or not {"host", "x-amz-date"} <= set(names):
            raise not_authenticated(service, is_known=True)
        age = time.time() - calendar.timegm(time.strptime(sent_at, "%Y%m%dT%H%M%SZ"))
        if abs(age) > MAX_SKEW_SECONDS or key.expires_at <= time.time():
            raise refuse("RequestExpired" if service == "ec2" else "ExpiredToken", "Request has expired.", 400, service)

    def issue(self) -> Key:
        key = Key(
            f"ASIA{secrets.token_hex(8).upper()}",
            secrets.token_hex(20),
            secrets.token_hex(40),
            time.time() + self.session_seconds,
        )
        self.keys[key.id] = key
        return key

    def actions(self) -> Actions:
        return {"GetCallerIdentity": self._caller, "AssumeRole": self._assume_role}

    def _caller(self, _call: Call) -> Json:
        return {"Account": self.account, "Arn": f"arn:aws:iam::{self.account}:user/sandbox", "UserId": "AIDASANDBOX"}

    def _assume_role(self, call: Call) -> Json:
        key, role = self.issue(), call.required("RoleArn")
        fields = {"AccessKeyId": key.id, "SecretAccessKey": key.secret, "SessionToken": key.token}
        user = {"Arn": f"{role}/{call.required('RoleSessionName')}", "AssumedRoleId": "AROASANDBOX"}
        return {"Credentials": fields | {"Expiration": timestamp(key.expires_at)}, "AssumedRoleUser": user}

    def sso_credentials(self, request: Request) -> Reply:
        if request.headers.get("x-amz-sso_bearer_token") != self.sso_token:
            return Reply(
                401, {"message": "Session token not found or invalid"}, {"x-amzn-ErrorType": "UnauthorizedException"}
            )
        key = self.issue()
        fields = {"accessKeyId": key.id, "secretAccessKey": key.secret, "sessionToken": key.token}
        return Reply(200, {"roleCredentials": fields | {"expiration": int(key.expires_at * 1000)}})

    def metadata_token(self, _request: Request) -> Reply:
        return Reply(200, self._metadata_token.encode())

    def metadata_credentials(self, request: Request, role: str) -> Reply:
        if request.headers.get("x-aws-ec2-metadata-token") != self._metadata_token:
            return Reply(401, b"")
        if not role:
            return Reply(200, b"controller")
        key = self.issue()
        fields = {"Code": "Success", "AccessKeyId": key.id, "SecretAccessKey": key.secret, "Token": key.token}
        return Reply(200, fields | {"Expiration": timestamp(key.expires_at)})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
