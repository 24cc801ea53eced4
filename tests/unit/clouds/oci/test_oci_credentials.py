"""Every way to log in to OCI. The emulator, on loopback, also stands for the metadata service."""

import contextlib
import shutil
import ssl
import subprocess
import sys

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError, Kind
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.oci import access
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.oci.endpoints import Endpoints
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from emulated import OneCloud
from gpufleet_sandbox.clouds.oci import auth
from gpufleet_sandbox.clouds.oci.tenancy import TENANCY

CLI = [
    "OCI_CLI_TENANCY",
    "OCI_CLI_USER",
    "OCI_CLI_FINGERPRINT",
    "OCI_CLI_REGION",
    "OCI_CLI_KEY_FILE",
    "OCI_CLI_PASSPHRASE",
]
COLLECTION = ["OCI_TENANCY", "OCI_USER_ID", "OCI_USER_FINGERPRINT", "OCI_REGION", "OCI_USER_KEY_FILE"]
FIELDS = ["tenancy", "user", "fingerprint", "region", "key_file", "pass_phrase"]


@pytest.fixture
def on():
    """No credentials are in sight, but the endpoint always is the emulator's."""
    with contextlib.closing(OneCloud("oci")) as emulated:
        emulated.config = emulated.connection.pop("oci_config_file")
        yield emulated


@pytest.fixture
def account(on):
    (on.folder / "locked.pem").write_text(auth.pem(auth.private_key(), "open sesame"))
    given = [TENANCY, auth.USER, auth.fingerprint(), "us-ashburn-1", str(on.folder / "locked.pem"), "open sesame"]
    return dict(zip(FIELDS, given, strict=True))


def log_in(on, **params):
    (driver,) = on.drivers(clouds=["oci"], **params)
    assert driver.units(None) == []
    return driver


def api_error(on, **params):
    with pytest.raises(FleetError) as caught:
        log_in(on, **params)
    return caught.value


def as_options(account, **changes):
    return {f"oci_{name}": value for name, value in (account | changes).items()}


def test_no_credentials_mean_no_driver_and_no_request(on, home, monkeypatch):
    monkeypatch.setenv("OCI_REGION", "us-ashburn-1")
    assert access.connect(on.connection, on.clock) is None
    (home / ".oci").mkdir()
    (home / ".oci/config").write_text("[OTHER]\nuser=ocid1.user.oc1..a\n")
    assert (access.connect(on.connection, on.clock), on.emulator.requests) == (None, [])


def test_the_usual_file_its_profiles_and_a_named_file(on, home, monkeypatch):
    (home / ".oci").mkdir()
    shutil.copy(on.config, home / ".oci/config")
    assert log_in(on).login.source == "the profile DEFAULT in ~/.oci/config"
    with (home / ".oci/config").open("a") as file:
        file.write("[WEST]\nregion = sjc\n[OTHER]\nuser = ocid1.user.oc1..other\n")
    on.emulator.requests.clear()
    log_in(on, oci_profile="WEST")
    assert on.emulator.requests[0].headers["host"].startswith("us-sanjose-1.")
    for variable in ("OCI_CONFIG_PROFILE", "OCI_CLI_PROFILE"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, "OTHER")
            assert "HTTP 401" in str(api_error(on))
    assert "WEST, OTHER" in str(api_error(on, oci_profile="EAST"))
    # The SDK would prefer the usual file to the variable.
    monkeypatch.setenv("OCI_CONFIG_FILE", on.config)
    assert on.config in log_in(on).login.source


@pytest.mark.parametrize(
    "names", [CLI, [*COLLECTION, "OCI_USER_KEY_PASS_PHRASE"], [f"GPUFLEET_OCI_{field.upper()}" for field in FIELDS]]
)
def test_variables_alone_and_an_option_over_them(on, account, home, monkeypatch, names):
    (home / ".oci").mkdir()
    (home / ".oci/config").write_text("spoiled")
    for name, value in zip(names, account.values(), strict=True):
        monkeypatch.setenv(name, value)
    assert names[0] in log_in(on).login.source
    assert api_error(on, oci_user="ocid1.user.oc1..other").kind is Kind.AUTH


def test_the_keys_text(on, account, monkeypatch):
    text = auth.pem(auth.private_key()) + "OCI_API_KEY"
    first = log_in(on, **as_options(account, key_file=None, key_content=text))
    monkeypatch.setenv("OCI_CLI_KEY_CONTENT", text.replace("\n", "\\n"))
    log_in(on, **as_options(account, key_file=None))
    monkeypatch.setenv("OCI_CLI_KEY_CONTENT", auth.pem(auth.private_key("instance")))
    assert "HTTP 401" in str(api_error(on, **as_options(account, key_file=None)))
    assert log_in(on, oci_compartment="research", **as_options(account)).fingerprint != first.fingerprint


def test_bad_credentials_are_named_and_never_shown(on, account):
    key = auth.pem(auth.private_key())
    (on.folder / "spoiled").write_text("pass_phrase=open sesame")
    cases = {
        "lack user, fingerprint": {"user": None, "fingerprint": None},
        "needs a pass phrase": {"pass_phrase": None},
        "pass phrase is wrong": {"pass_phrase": "open sesame!"},
        "no private RSA key": {"key_content": key[:900]},
        "missing or empty": {"key_file": "/nowhere/key.pem"},
        "oci_key_content": {"key_file": key},
        "fingerprint from the option": {"fingerprint": 'a",b'},
        "not a valid config file": {"region": None, "config_file": str(on.folder / "spoiled")},
        "lack security_token_file": {"auth": "security_token"},
        "api_key, security_token, instance_principal": {"auth": "resource_principal"},
        "oci_cert_bundle": {"cert_bundle": "/nowhere/ca.pem"},
    }
    for words, changes in cases.items():
        message = str(api_error(on, **as_options(account, **changes)))
        assert words in message
        assert not any(secret in message for secret in ("sesame", key.splitlines()[1]))
    assert on.emulator.requests == []


def test_a_session_token_expires_and_is_read_again(on):
    token = on.folder / "token"
    token.write_text(on.emulator.auth.issue_token() + "\n")
    with open(on.config, "a") as file:
        file.write(f"[SESSION]\nsecurity_token_file={token}\n")
    session = {"oci_config_file": on.config, "oci_profile": "SESSION"}
    driver = log_in(on, **session)
    assert (driver.login.expires, driver.login.expires_at) == (True, on.clock.now() + 3600)
    on.clock.sleep(3601)
    assert "session has not run out" in str(api_error(on, **session))
    assert not log_in(on, oci_auth="api_key", **session).login.expires
    token.write_text(on.emulator.auth.issue_token())
    assert driver.units(None) == []


def test_an_instance_principal_is_used_only_on_request_and_renewed(on, monkeypatch):
    log_in(on, oci_config_file=on.config)
    assert on.sent("/opc/") == []
    monkeypatch.setenv("OCI_ANSIBLE_AUTH_TYPE", "instance_principal")
    on.emulator.requests.clear()
    on.drivers()
    assert on.emulator.requests == []
    on.emulator.boot_seconds = 4000
    assert on.up(count=1, wait_timeout=5000)["cluster"]["account"] == TENANCY
    assert len(on.sent("/v1/x509")) == 2
    on.inject_fault("/opc/", status=404, times=9)
    assert "only on an OCI instance" in on.down_fails("auth")["msg"]


def test_the_emulator_refuses_a_wrong_date(on):
    on.emulator.auth._now = lambda: on.clock.now() + 400  # noqa: SLF001
    assert "clock" in str(api_error(on, oci_config_file=on.config))


def test_the_real_hosts_follow_the_realm(on):
    url = Endpoints({}, on.clock).url
    assert url("iaas", "us-phoenix-1") == "https://iaas.us-phoenix-1.oraclecloud.com"
    assert url("identity", "uk-gov-london-1") == "https://identity.uk-gov-london-1.oci.oraclegovcloud.uk"
    assert url("iaas", "xx-newtown-1") == "https://iaas.xx-newtown-1.oraclecloud.com"
    with pytest.raises(FleetError, match="not the name of a region"):
        url("iaas", "example.com/")


def test_an_endpoint_without_a_region_reaches_one_and_a_bundle_is_trusted(on, monkeypatch):
    key, certificate = on.folder / "tls.key", on.folder / "tls.pem"
    new = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=emulator -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*new.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), on.emulator._server  # noqa: SLF001
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    on.connection = {"oci_config_file": on.config, "oci_endpoint": on.emulator.url.replace("http", "https")}
    assert "CERTIFICATE_VERIFY_FAILED" in str(api_error(on))
    monkeypatch.setenv("OCI_ANSIBLE_CERT_BUNDLE", str(certificate))
    log_in(on)
    assert [request.path for request in on.emulator.requests] == ["/20160918/instances"]


def test_a_missing_library_is_named(on, monkeypatch):
    for name in ["oci", *(name for name in sys.modules if name.startswith("oci."))]:
        monkeypatch.setitem(sys.modules, name, None)
    (driver,) = registry.connect(on.connection | {"oci_config_file": on.config}, on.clock)
    assert "pip install oci" in str(driver.error)
