"""Which login a node is given for a bucket."""

import json

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.buckets.access import BucketAccess
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.buckets.entries import Bucket
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.buckets.setup import BucketSetup

KEYS = {"access_key_id": "id", "secret_access_key": "hunter2"}


@pytest.fixture(autouse=True)
def _ambient_keys(monkeypatch):
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ambient")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "ambient-secret")


def logins(access, store, cloud=None, name="data"):
    return BucketAccess(access).logins(Bucket("/d", store, name, "MOUNT"), cloud)


@pytest.mark.parametrize(
    ("access", "store", "cloud", "kinds", "settings"),
    [
        (None, "s3", "gcp", ["anonymous"], {"provider": "AWS"}),
        ("S3, ", "s3", None, ["named"], {"access_key_id": "ambient"}),
        ("s3", "gs", "gcp", ["node identity", "anonymous"], {"type": "google cloud storage", "env_auth": "true"}),
        (None, "gs", "oci", ["anonymous"], {"anonymous": "true"}),
        ({"gcs": KEYS}, "gs", "gcp", ["named"], {"type": "s3", "endpoint": "https://storage.googleapis.com"}),
        (
            {"r2": {**KEYS, "account_id": "a"}},
            "r2",
            None,
            ["named"],
            {"endpoint": "https://a.r2.cloudflarestorage.com"},
        ),
        (
            {"oci": {"namespace": "n", "region": "r"}},
            "oci",
            "oci",
            ["node identity", "anonymous"],
            {"provider": "instance_principal_auth", "namespace": "n"},
        ),
        (
            json.dumps({"oci": {**KEYS, "namespace": "n", "region": "r"}}),
            "oci",
            "oci",
            ["named"],
            {"endpoint": "https://n.compat.objectstorage.r.oraclecloud.com"},
        ),
    ],
)
def test_logins(access, store, cloud, kinds, settings):
    found = logins(access, store, cloud)
    assert [login.kind for login in found] == kinds
    assert settings.items() <= found[0].settings.items()
    assert "ambient" not in str([login.settings for login in found]) or "access_key_id" in settings


def test_a_credential_for_one_bucket_serves_no_other():
    assert [logins({"s3://data": KEYS}, "s3", name=name)[0].kind for name in ("data", "other")] == [
        "named",
        "anonymous",
    ]


@pytest.mark.parametrize(
    ("access", "hint"),
    [
        ("r2", "R2_ACCESS_KEY_ID"),
        ({"s3": {"secret_access_key": "hunter2"}}, "needs both"),
        ({"s3": {**KEYS, "region": "a\nenv_auth = true"}}, "line break"),
        ({"s3": {"key": "hunter2"}}, "has no field key"),
        ({"gs": {"service_account_file": "/dev/null"}}, "not the key file"),
    ],
)
def test_a_bad_credential_is_refused_without_being_shown(access, hint):
    with pytest.raises(FleetError, match=hint) as refusal:
        BucketAccess(access)
    assert "hunter2" not in str(refusal.value)


def test_a_bucket_that_only_a_nodes_identity_opens_ties_the_job_to_that_cloud():
    bucket = Bucket("/d", "gs", "data", "MOUNT", is_named=True)
    (finding,) = BucketSetup(BucketAccess(None), lambda cloud: cloud == "gcp", True).check([bucket])
    assert (finding.cloud, "not confirmed" in finding.warning) == ("gcp", True)
    with pytest.raises(FleetError, match="gcp_node_service_account"):
        BucketSetup(BucketAccess(None), lambda cloud: False, True).check([bucket])
