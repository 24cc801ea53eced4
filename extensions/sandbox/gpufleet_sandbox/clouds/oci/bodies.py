"""The request bodies that OCI accepts, by the names of the SDK's models."""

from __future__ import annotations

import json
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator

from .tenancy import refuse

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
MAX_METADATA_BYTES = 32000


def _model(required: str, unchecked: str = "", **fields: Schema) -> Schema:
    """`unchecked` are fields that OCI knows and the emulator does nothing with."""
    properties = dict.fromkeys(required.split(), TEXT) | dict.fromkeys(unchecked.split(), True) | fields
    return {"type": "object", "required": required.split(), "properties": properties, "additionalProperties": False}


def _list(items: Schema, most: int = 1000) -> Schema:
    return {"type": "array", "items": items, "maxItems": most}


def _one_of(words: str) -> Schema:
    return {"enum": words.split()}


_TAGS: Schema = {
    "type": "object",
    "maxProperties": 10,
    "propertyNames": {"pattern": r"^[!-\-/-~]{1,100}$"},
    "additionalProperties": {"type": "string", "maxLength": 256},
}
_NAMED: dict[str, Any] = {"displayName": {"type": "string", "minLength": 1, "maxLength": 255}, "freeformTags": _TAGS}
_PORT: Schema = {"type": "integer", "minimum": 1, "maximum": 65535}
_PORTS = _model("", "sourcePortRange", destinationPortRange=_model("min max", min=_PORT, max=_PORT))
_TRAFFIC: dict[str, Any] = {
    "protocol": _one_of("all 1 6 17 58"),
    "isStateless": FLAG,
    "description": {"type": "string", "minLength": 1, "maxLength": 255},
    "tcpOptions": _PORTS,
    "udpOptions": _PORTS,
    "icmpOptions": _model("type", "code", type={"type": "integer"}),
}
_PEER_TYPE = _one_of("CIDR_BLOCK SERVICE_CIDR_BLOCK NETWORK_SECURITY_GROUP")
_SIZE: dict[str, Any] = {"ocpus": {"type": "number"}, "memoryInGBs": {"type": "number"}}
_PLUGIN = _model("name desiredState", desiredState=_one_of("ENABLED DISABLED"))
_PREEMPTION = _model("type", type=_one_of("TERMINATE"), preserveBootVolume=FLAG)

MODELS = {
    "LaunchInstanceDetails": _model(
        "availabilityDomain compartmentId shape sourceDetails createVnicDetails",
        "definedTags extendedMetadata faultDomain launchOptions availabilityConfig platformConfig",
        capacityReservationId=TEXT,
        computeClusterId=TEXT,
        metadata={"type": "object", "additionalProperties": TEXT},
        shapeConfig=_model("", **_SIZE),
        sourceDetails=_model(
            "sourceType imageId",
            "kmsKeyId",
            sourceType=_one_of("image"),
            bootVolumeSizeInGBs={"type": "integer", "minimum": 50, "maximum": 32768},
            bootVolumeVpusPerGB={"enum": list(range(10, 121, 10))},
        ),
        createVnicDetails=_model("subnetId", "hostnameLabel", assignPublicIp=FLAG, nsgIds=_list(TEXT, 5), **_NAMED),
        preemptibleInstanceConfig=_model("preemptionAction", preemptionAction=_PREEMPTION),
        agentConfig=_model("", "isMonitoringDisabled isManagementDisabled", pluginsConfig=_list(_PLUGIN)),
        instanceOptions=_model("", areLegacyImdsEndpointsDisabled=FLAG),
        **_NAMED,
    ),
    "UpdateInstanceDetails": _model("", "definedTags", **_NAMED),
    "CreateImageDetails": _model("compartmentId instanceId", "definedTags launchMode", **_NAMED),
    "CreateComputeClusterDetails": _model("compartmentId availabilityDomain", "definedTags", **_NAMED),
    "CreateComputeCapacityReportDetails": _model(
        "compartmentId availabilityDomain shapeAvailabilities",
        shapeAvailabilities=_list(_model("instanceShape", "faultDomain", instanceShapeConfig=_model("", **_SIZE)), 10),
    ),
    "CreateAppCatalogSubscriptionDetails": _model(
        "compartmentId listingId listingResourceVersion oracleTermsOfUseLink timeRetrieved signature", eulaLink=TEXT
    ),
    "CreateVcnDetails": _model(
        "compartmentId cidrBlocks",
        "definedTags",
        cidrBlocks=_list(TEXT),
        dnsLabel={"type": "string", "pattern": "^[A-Za-z][A-Za-z0-9]{0,14}$"},
        **_NAMED,
    ),
    "CreateInternetGatewayDetails": _model("compartmentId vcnId isEnabled", "definedTags", isEnabled=FLAG, **_NAMED),
    "CreateSubnetDetails": _model(
        "compartmentId vcnId cidrBlock",
        "definedTags dnsLabel availabilityDomain",
        prohibitPublicIpOnVnic=FLAG,
        **_NAMED,
    ),
    "UpdateRouteTableDetails": _model(
        "", routeRules=_list(_model("networkEntityId destination", "description routeType", destinationType=_PEER_TYPE))
    ),
    "UpdateSecurityListDetails": _model(
        "",
        ingressSecurityRules=_list(_model("protocol source", sourceType=_PEER_TYPE, **_TRAFFIC)),
        egressSecurityRules=_list(_model("protocol destination", destinationType=_PEER_TYPE, **_TRAFFIC)),
    ),
    "CreateNetworkSecurityGroupDetails": _model("compartmentId vcnId", "definedTags", **_NAMED),
    "AddNetworkSecurityGroupSecurityRulesDetails": _model(
        "securityRules",
        securityRules=_list(
            _model(
                "direction protocol",
                "source destination",
                direction=_one_of("INGRESS EGRESS"),
                sourceType=_PEER_TYPE,
                destinationType=_PEER_TYPE,
                **_TRAFFIC,
            ),
            25,
        ),
    ),
    "RemoveNetworkSecurityGroupSecurityRulesDetails": _model("securityRuleIds", securityRuleIds=_list(TEXT, 25)),
}


@cache
def _validator(model: str) -> Draft202012Validator:
    return Draft202012Validator(MODELS[model])


def checked(model: str, body: Any) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise refuse(400, "CannotParseRequest", "Incorrectly formatted request.")
    if error := next(_validator(model).iter_errors(body), None):
        code = {"required": "MissingParameter", "additionalProperties": "CannotParseRequest"}.get(str(error.validator))
        raise refuse(400, code or "InvalidParameter", f"{'.'.join(map(str, error.path))}: {error.message}")
    if len(json.dumps(body.get("metadata"))) > MAX_METADATA_BYTES:
        raise refuse(400, "InvalidParameter", f"Metadata size cannot be larger than {MAX_METADATA_BYTES} bytes.")
    # A copy, so that the log keeps the request as it was sent.
    copy: dict[str, Any] = json.loads(json.dumps(body))
    return copy
