"""The manual says what the product does."""

import re
import runpy

import pytest
from gpufleet_sandbox.clouds import DEFAULT_NAMES
from shell import ROOT, open_shell

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("roles/*/README.md")]


def commands(heading, prompt):
    section = (ROOT / "README.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return "\n".join(line.removeprefix(prompt) for line in section.splitlines() if line.startswith(prompt))


def test_the_readmes_sandbox_commands():
    with open_shell("light", DEFAULT_NAMES) as shell:
        output = shell.run("bash", "-ec", commands("Try it, free", "sandbox$ "))
        assert (output.count('"pong"'), shell.billing()) == (3, [])


@pytest.mark.full_nodes
def test_the_readmes_first_cluster():
    with open_shell("full", ["gcp"]) as shell:
        output = shell.run("bash", "-ec", commands("A first real cluster", "$ "))
        story = [
            "Check mode: this would",
            "first is up on gcp",
            "Dashboard:",
            "[first-head] GPU 0",
            "Total:",
            "is gone",
        ]
        assert sorted(story, key=output.index) == story
        assert (shell.billing(), shell.clouds["gcp"].extras()) == ([], [])


def test_the_tables_of_capabilities_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/capability_tables.py")["pages"]().items():
        assert path.read_text() == text, "run make docs"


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
