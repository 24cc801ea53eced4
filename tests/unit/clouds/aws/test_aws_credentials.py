"""Each way of logging in, through botocore, with every call going to the emulator."""

import json
import sys

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from botocore.utils import SSOTokenLoader

ROLE = "role_arn = arn:aws:iam::123456789012:role/gpu"


@pytest.fixture
def write(aws, home):
    """Fills ~/.aws, and takes the keys out of the options."""
    key = aws.emulator.identity.own_key
    aws.connection = {"aws_endpoint": aws.emulator.endpoint}
    (home / ".aws").mkdir()

    def write(config="", credentials="", encoding="utf-8"):
        keys = f"aws_access_key_id = {key.id}\naws_secret_access_key = {key.secret}"
        for name, text in (("config", config), ("credentials", credentials)):
            (home / ".aws" / name).write_bytes(text.replace("KEYS", keys).encode(encoding))

    return write


def login(aws, **options):
    (driver,) = aws.drivers(**options)
    assert driver.identities() == ("123456789012",)
    driver.verify_login()
    return driver.login.source, driver.login.expires


def problem(aws, **options):
    with pytest.raises(FleetError) as caught:
        login(aws, **options)
    assert caught.value.kind.value == "auth"
    return str(caught.value)


def test_variables_beat_aws_profile_and_lose_to_the_option(aws, write, monkeypatch):
    write(credentials="[gpu]\r\n\r\nKEYS\r\n")
    monkeypatch.setenv("AWS_PROFILE", "gpu")
    assert login(aws) == ("the profile gpu", False)
    key = aws.emulator.identity.issue()
    for name, value in (("ACCESS_KEY_ID", key.id), ("SECRET_ACCESS_KEY", key.secret), ("SESSION_TOKEN", key.token)):
        monkeypatch.setenv(f"AWS_{name}", value)
    assert login(aws) == ("the variable AWS_ACCESS_KEY_ID", True)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "of-another-store")
    assert login(aws, aws_profile="gpu") == ("the profile gpu", False)


def test_variables_for_another_vendors_s3_do_no_harm(aws, write, monkeypatch):
    write(credentials="[default]\nKEYS")
    for name, value in (("PROFILE", ""), ("REGION", "auto"), ("ENDPOINT_URL", "https://s3.example.com")):
        monkeypatch.setenv(f"AWS_{name}", value)
    assert login(aws) == ("the profile default", False)


def test_a_role_is_assumed_at_our_endpoint_and_renewed(aws, write):
    write(f"[profile gpu]\n{ROLE}\nsource_profile = base", "[base]\nKEYS")
    assert login(aws, aws_profile="gpu") == ("the profile gpu", False)
    assert len(aws.sent("AssumeRole")) == 1
    aws.emulator.identity.session_seconds = 300  # So little that botocore renews it for each request.
    login(aws, aws_profile="gpu")
    assert len(aws.sent("AssumeRole")) > 3
    assert "ASIA" in aws.sent("DescribeInstances")[-1].headers["authorization"]


def test_sso_works_while_its_login_lasts(aws, write, home, monkeypatch):
    start = "https://example.awsapps.com/start"
    write(f"[default]\nsso_start_url = {start}\nsso_region = eu-west-1\nsso_account_id = 1\nsso_role_name = gpu")
    cache = home / ".aws/sso/cache"
    monkeypatch.setattr("botocore.credentials.SSOProvider._SSO_TOKEN_CACHE_DIR", str(cache))
    assert "aws sso login" in problem(aws)
    cache.mkdir(parents=True)
    file = cache / f"{SSOTokenLoader()._generate_cache_key(start, None)}.json"  # noqa: SLF001
    file.write_text(json.dumps({"accessToken": aws.emulator.identity.sso_token, "expiresAt": "2099-01-01T00:00:00Z"}))
    assert login(aws) == ("the profile default", True)
    aws.emulator.identity.sso_token = "another"
    assert "aws sso login" in problem(aws)


def test_a_program_may_give_the_keys(aws, write, home):
    key = aws.emulator.identity.own_key
    (home / "keys.py").write_text(
        f"print({json.dumps({'Version': 1, 'AccessKeyId': key.id, 'SecretAccessKey': key.secret})!r})"
    )
    write(f"[default]\ncredential_process = {sys.executable} {home / 'keys.py'}")
    assert login(aws) == ("the profile default", False)
    (home / "keys.py").write_text("print('not JSON')")
    assert "could not log in" in problem(aws)


def test_the_metadata_server_is_asked_only_on_request(aws, write, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{aws.emulator.url}/container")
    write("[default]\nregion = us-west-2\ndefaults_mode = auto")
    assert "no cloud has credentials" in problem(aws)
    write(f"[default]\n{ROLE}\ncredential_source = Ec2InstanceMetadata")
    assert ("aws_use_metadata_server" in problem(aws), aws.emulator.requests) == (True, [])
    monkeypatch.delenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
    login(aws, aws_use_metadata_server=True)
    write()
    assert login(aws, aws_use_metadata_server=True) == ("the metadata server", False)


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ((f"[default]\n{ROLE}\nsource_profile = a\nmfa_serial = x", "[a]\nKEYS"), {}, "MFA"),
        (("", "[a]\nKEYS"), {"aws_profile": "b"}, "The profiles are: a"),
        (("", "[default]\nKEYS", "utf-8-sig"), {}, "byte-order mark"),
        (("", "[default]\nKEYS", "utf-16"), {}, "UTF-8"),
        (("", "[default]\naws_access_key_id = AKIA1"), {}, "aws_secret_access_key"),
        ((), {"aws_access_key_id": "AKIA1"}, "both"),
    ],
)
def test_what_cannot_serve_names_its_cause(aws, write, files, options, words):
    write(*files)
    message = problem(aws, **options)
    assert (words in message, aws.emulator.api_key in message, aws.emulator.requests) == (True, False, [])


def test_a_session_token_that_aws_quotes_is_hidden(aws, home):
    key = aws.emulator.identity.issue()
    aws.connection |= {"aws_access_key_id": key.id, "aws_secret_access_key": key.secret, "aws_session_token": key.token}
    error = f"<Code>AuthFailure</Code><Message>was {key.token}</Message>"
    body = f"<Response><Errors><Error>{error}</Error></Errors></Response>"
    aws.inject_fault("DescribeRegions", status=401, body=body.encode())
    assert key.token not in aws.up_fails("auth", debug_log=str(home / "log"))["msg"] + (home / "log").read_text()
