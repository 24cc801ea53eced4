"""Values as people type them."""

import codecs
import json
import subprocess

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from ansible_collections.gpufleet.cloud.plugins.module_utils.model import gpus
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec import settings, ssh_keys
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import parse_lifecycle
from emulated import FastClock, public_key

NOW = 1_800_000_000  # 2027-01-15T08:00:00Z


def parse(**params):
    return parse_lifecycle({"name": "train", "state": "present", **params}, NOW)


@pytest.mark.parametrize(
    ("option", "typed", "meant"),
    [
        ("name", " train ", "train"),
        ("count", " 3 ", "3"),
        ("count", 3.0, "3"),
        ("count", "", "None"),
        ("cpus", "32 +", "32+"),
        ("memory", "1 TB+", "1024+"),
        ("max_hourly_cost", "$ 24.50", "24.5"),
        ("ttl", "1H 30m", "5400.0"),
        ("expires_at", "2027-01-15T10:00:30+01:00", str(NOW + 3660)),
        ("disk_tier", " High", "high"),
        ("ports", 8080, "8080"),
        ("ports", "9000 - 9010, 8080,9011", "8080 9000-9011"),
        ("ports", "['80', 443]", "80 443"),
        ("ports", "[]", ""),
        ("ports", " ", "None"),
        ("ssh_cidrs", "203.0.113.9/24, 2001:db8::1", "2001:db8::1/128 203.0.113.0/24"),
        ("accelerators", " h100 : 8 ", "H100:8"),
        ("accelerators", "8 x H100", "H100:8"),
        ("accelerators", "8Xh100", "H100:8"),
        ("accelerators", "h100", "H100:1"),
        ("accelerators", {"H100": "8"}, "H100:8"),
        ("accelerators", '{"H100": 8}', "H100:8"),
        ("accelerators", "['H100:8', 'L4']", "H100:8 L4:1"),
        ("accelerators", "L4:0.5", "L4:0.5"),
        ("accelerators", ["a100-80gb:4", {"H100": 2}], "A100-80GB:4 H100:2"),
        ("accelerators", "H100:8,H200:8", "H100:8 H200:8"),
    ],
)
def test_good_values(option, typed, meant):
    value = getattr(parse(**{option: typed}), option)
    assert (" ".join(map(str, value)) if isinstance(value, tuple) else str(value)) == meant


@pytest.mark.parametrize(
    ("option", "typed", "hint"),
    [
        ("name", "Exp_1", "'exp-1' would do"),
        ("name", "1st", "'cluster-1st' would do"),
        ("name", "a\nb", "'a-b' would do"),
        ("name", "", "needs one"),
        *[("count", typed, "from 1 to 1000") for typed in (0, -1, 1001, "two", 2.5, True, "\u0663", [2])],
        *[("accelerators", typed, "H100:8") for typed in ("H100:", ":8", "H100:0", "H100:x", "H100:8:1", 8, "{{ x }}")],
        *[("ports", typed, "1 to 65535") for typed in (0, 65536, "90-80", "http", "80/tcp", [80, None], True)],
        *[("ttl", typed, "90m") for typed in ("8", "0h", "soon", "99999d", "-1h")],
        ("expires_at", "2027-02-01T00:00:00", "no time zone"),
        ("expires_at", "2020-01-01T00:00:00Z", "next ten years"),
        ("max_hourly_cost", "nan", "US dollars"),
        ("allowed_cidrs", "10.0.0.0/33", "address range"),
        ("image", "docker:ubuntu", "container"),
        ("ssh_user", "-oProxyCommand=x", "login name"),
        ("infra", "a/b/c/d", "cloud[/region[/zone]]"),
        ("workers_only", True, "no meaning"),
        ("ssh_public_keys", "~/missing.pub", "'~/missing.pub' is neither"),
        ("ssh_public_keys", public_key()[:-8], "not an OpenSSH public key"),
        ("ssh_public_keys", public_key().replace("ssh-ed25519", "ssh-rsa"), "not an OpenSSH public key"),
    ],
)
def test_bad_values(option, typed, hint):
    with pytest.raises(FleetError) as caught:
        parse(**{option: typed})
    assert str(caught.value).startswith(option)
    assert hint in str(caught.value)
    assert caught.value.kind == "invalid"


@pytest.mark.parametrize("selector", [{"only_launch": ""}, {"only_launch": "None"}, {"replace": ["x"]}])
def test_a_teardown_never_widens_because_its_selector_is_bad(selector):
    with pytest.raises(FleetError):
        parse(state="absent", **selector)


def test_a_bad_launch_option_does_not_block_a_teardown():
    assert (
        parse(state="absent", count="x", ssh_public_keys="~/gone.pub", expires_at="2001-01-01T00:00:00Z").count is None
    )


@pytest.mark.parametrize(
    ("asked", "offered", "fits"),
    [
        ("H100", "H100_SXM5_80GB", True),
        ("H100-80GB", "h100 pcie", True),
        ("H100-SXM", "H100_PCIE_80GB", False),
        ("A100-80GB", "A100_SXM4_40GB", False),
        ("A10", "A100_PCIE_80GB", False),
        ("L4", "L40S_48GB", False),
        ("rtxa6000", "RTX_A6000_48GB", True),
        ("A6000", "RTX_A6000_ADA_48GB", False),
        ("v100", "TESLA_V100_16GB", True),
    ],
)
def test_gpu_names(asked, offered, fits):
    assert gpus.parse_accelerators(asked)[0].matches(gpus.parse_gpu(offered), 1) is fits


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + f"{public_key()} Zoë@pc\r\n".encode(),
        f"\r\n# mine\r\n  {public_key()}  \r\n\r\n".encode(),
        f"{public_key()} Zoë@pc\n".encode("cp1252"),
    ],
    ids=["bom-crlf", "comments", "cp1252"],
)
def test_key_files_as_editors_save_them(home, content):
    (home / "my key.pub").write_bytes(content)
    assert [str(key) for key in ssh_keys.load(" ~/my key.pub ")] == [public_key()]


def test_a_key_file_in_utf_16_is_refused_for_its_encoding(home):
    (home / "key.pub").write_text(f"{public_key()}\r\n", encoding="utf-16")
    with pytest.raises(FleetError, match="Save the file as UTF-8"):
        ssh_keys.load("~/key.pub")


@pytest.mark.parametrize("given_as", ["path", "text", "body"])
def test_a_private_key_is_refused_and_not_echoed(home, given_as):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key"], check=True)
    text = (home / "key").read_text()
    body = text.splitlines()[1:-1]
    with pytest.raises(FleetError, match="private key") as caught:
        ssh_keys.load({"path": "~/key", "text": [text], "body": "".join(body)}[given_as])
    assert not any(line[:20] in str(caught.value) for line in body)


def test_without_any_key_the_message_says_how_to_make_one(emulated):
    assert "ssh-keygen" in emulated.fail("invalid", accelerators="L40", ssh_public_keys=None)["msg"]


@pytest.mark.parametrize(
    "url",
    [
        "http://api.example.com",
        "api.example.com",
        "ftp://x",
        "https://",
        "https://x/v2",
        "https://me:hunter2@x",
        "https://x:y",
    ],
)
def test_bad_endpoints(url):
    with pytest.raises(FleetError, match=r"^x_endpoint") as caught:
        settings.endpoint({"x_endpoint": url}, "x_endpoint", "https://default")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("url", [" HTTP://127.0.0.2:80/ ", "http://localhost:1", "http://[::1]:1", "https://x.example"])
def test_good_endpoints(url):
    assert settings.endpoint({"x_endpoint": url}, "x_endpoint", "") == url.strip(" /").lower()


def test_credentials_come_from_the_option_then_variables_then_files(emulated, home, monkeypatch):
    def key_in_use(**params):
        emulated.hyperbolic.requests.clear()
        (driver,) = registry.connect({"hyperbolic_endpoint": emulated.hyperbolic.url, **params}, emulated.clock)
        with pytest.raises(FleetError):
            driver.identities()
        return emulated.hyperbolic.requests[0].headers["authorization"].removeprefix("Bearer ")

    (home / ".hyperbolic").mkdir()
    (home / ".hyperbolic/api_key").write_bytes(codecs.BOM_UTF8 + b"text\r\n")
    monkeypatch.setenv("HYPERBOLIC_API_KEY", "")
    assert key_in_use() == "text"
    (home / ".hyperbolic/config.json").write_text(json.dumps({"api_key": "json"}))
    assert key_in_use() == "json"
    for variable in ("HYPERBOLIC_API_TOKEN", "HYPERBOLIC_API_KEY", "GPUFLEET_HYPERBOLIC_API_KEY"):
        monkeypatch.setenv(variable, f" {variable}\n")
        assert key_in_use() == variable
    assert key_in_use(hyperbolic_api_key="option", clouds=[" HyperBolic "]) == "option"


@pytest.mark.parametrize(
    ("params", "hint"),
    [
        ({}, "no cloud has credentials"),
        ({"clouds": ["fluidstack"], "hyperbolic_api_key": "k"}, "FLUIDSTACK_API_KEY"),
        ({"clouds": ["azure"]}, "not one of gcp, oci, cudo, fluidstack, hyperbolic"),
        ({"hyperbolic_api_key": "hunter2\nhunter2"}, "line breaks"),
    ],
)
def test_missing_or_broken_credentials(params, hint):
    with pytest.raises(FleetError, match=hint) as caught:
        registry.connect(params, FastClock())
    assert "hunter2" not in str(caught.value)
