"""The manual says what the product does."""

import re
import runpy

from ansible_collections.gpufleet.cloud.plugins.plugin_utils import misspellings
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.awx import choices
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.health.settings import DEFAULTS
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job import settings, work
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.recovery import policy
from gpufleet_sandbox.clouds import DEFAULT_NAMES
from shell import ROOT, open_shell, readme_commands

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("roles/*/README.md")]


def test_the_readmes_sandbox_commands():
    with open_shell("light", DEFAULT_NAMES) as shell:
        output = shell.run("bash", "-ec", readme_commands("Try it, free", "sandbox$ "))
        assert (output.count('"pong"'), shell.billing()) == (3, [])


def test_the_tables_of_capabilities_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/capability_tables.py")["pages"]().items():
        assert path.read_text() == text, "run make docs"


def test_the_reference_is_current_and_has_every_variable():
    reference = (ROOT / "docs/variables.md").read_text()
    assert reference == runpy.run_path(ROOT / "scripts/variable_reference.py")["page"](), "run make docs"
    in_code = {"awx": choices.VARIABLES, "job": (*policy.NAMES, *settings.NAMES, *work.NAMES), "health": DEFAULTS}
    names = {*misspellings.defaults(), *(f"{prefix}_{name}" for prefix, some in in_code.items() for name in some)}
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", reference)) == names


def test_troubleshooting_quotes_errors_that_exist():
    files = [*ROOT.glob("plugins/**/*.py"), *ROOT.glob("playbooks/**/*.yml")]
    source = " ".join(path.read_text() for path in files)
    cells = re.findall(r"(?m)^\| (`.*?`) \|", (ROOT / "docs/troubleshooting.md").read_text())
    quoted = re.findall("`(.*?)`", " ".join(cells))
    assert (len(quoted) > 30, [text for text in quoted if text not in source]) == (True, [])


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor and path.is_file() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not path.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []
