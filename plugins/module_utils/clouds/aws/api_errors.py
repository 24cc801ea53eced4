"""Sorting AWS's errors by their code. The status misleads: no stock is a 500, and too many requests a 503."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...base.errors import Kind, Scope
from ...http.transport import ApiError, usual_kind
from .wire import at

CLOUD = "aws"
_THROTTLES = ("RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequestsException")
_CODES = {
    Kind.CAPACITY: "InsufficientInstanceCapacity Unsupported InsufficientFreeAddressesInSubnet UnfulfillableCapacity "
    "ReservationCapacityExceeded InsufficientCapacity InsufficientReservedInstanceCapacity InsufficientVolumeCapacity",
    Kind.QUOTA: "MaxSpotInstanceCountExceeded PendingVerification",
    Kind.AUTH: "AuthFailure InvalidClientTokenId UnrecognizedClientException AccessDenied AccessDeniedException "
    "ExpiredToken ExpiredTokenException RequestExpired UnauthorizedOperation OptInRequired Blocked "
    "SignatureDoesNotMatch InvalidSignatureException AuthFailure.ServiceLinkedRoleCreationNotPermitted",
    Kind.CONFLICT: "DependencyViolation InvalidPlacementGroup.InUse VolumeInUse IncorrectInstanceState IncorrectState "
    "InvalidIPAddress.InUse Resource.AlreadyAssociated",
    Kind.UNAVAILABLE: "InternalError InternalFailure ServerInternal ServiceUnavailable Unavailable",
}
_KINDS = {code: kind for kind, codes in _CODES.items() for code in codes.split()}
_NEXT_STEPS = {
    "UnauthorizedOperation": "Grant what docs/clouds/aws.md lists.",
    "PendingVerification": "AWS checks an account on its first use of a region, and mails you when it is done.",
    "AuthFailure.ServiceLinkedRoleCreationNotPermitted": "Have an administrator run 'aws iam "
    "create-service-linked-role --aws-service-name spot.amazonaws.com'.",
    "AddressLimitExceeded": "Each node with several EFA cards needs one. Raise the quota 'EC2-VPC Elastic IPs' "
    "(L-0263D0A3), or name a private subnet in aws_subnet.",
    **dict.fromkeys(("ExpiredToken", "RequestExpired"), "Log in again."),
}


def read_api_error(status: int, body: Mapping[str, Any]) -> ApiError:
    error = at(body, "Response", "Errors", "Error") or at(body, "ErrorResponse", "Error") or body
    code = str(error.get("Code") or error["__type"]).rpartition("#")[2]
    # The encoded reason for a refusal runs to a thousand characters.
    text = str(error.get("Message") or error.get("message") or "").partition("Encoded authorization failure")[0]
    message = f"{code}: {text.strip() or 'no reason given'}"
    if code in _THROTTLES:
        return ApiError(Kind.UNAVAILABLE, message, is_throttling=True, code=code)
    if code == "InvalidParameterCombination" and "Free Tier" in text:
        return ApiError(Kind.QUOTA, message, Scope.CLOUD, code=code, next_step="Upgrade the account to a paid plan.")
    kind = _KINDS.get(code) or (Kind.QUOTA if code.endswith("LimitExceeded") else usual_kind(status))
    # A company's policy may deny one region and allow the next.
    is_regional = code in ("PendingVerification", "UnauthorizedOperation", "AddressLimitExceeded")
    return ApiError(
        kind, message, Scope.WHOLE_REGION if is_regional else None, code=code, next_step=_NEXT_STEPS.get(code)
    )


def is_not_found(code: str | None) -> bool:
    return str(code).endswith((".NotFound", ".Unknown", ".Unavailable"))
