"""The walk-through for AWX, on the mock."""

import re
import shlex

import pytest
from awx_site import ADMIN, ALICE, APPROVER, add_teams, apply, open_jobs
from guides import Guide
from mock_awx.store import Store
from people import Colleague

pytestmark = [pytest.mark.xdist_group("awx"), pytest.mark.long]


def test_self_service(repository):
    guide, store = Guide("self-service-in-awx"), Store(repository)
    add_teams(store)
    ((_, command),) = guide.commands
    assert shlex.split(command) == ["ansible-playbook", "gpufleet.cloud.awx", "-e", "@site.yml"]
    apply(store, **guide.variables())

    pages = []
    with open_jobs(store, "light", ["cudo"]) as (shell, jobs):
        for who, template, cell in re.findall(r"(?m)^\| An? (\w+) \| `(.*?)` \|(.*?)\|", guide.text):
            user, answers = {"administrator": ADMIN, "researcher": ALICE}[who], dict(re.findall("`(.*?): (.*?)`", cell))
            if "public key" in cell:
                answers["node_authorized_keys"] = Colleague(shell, "alice").public_key
                is_ok, steps = jobs.workflow(template, lambda _: True, user, APPROVER, **answers)
                job = steps["up"]
            else:
                job = jobs.launch(template, by=user, **answers)
                is_ok = job.ok
            assert is_ok, job.output
            pages.append(job.page)
        expected = ["cudo", "Log in:", "[train-head] GPU 0", "alice", "train is gone"]
        assert [text for text, page in zip(expected, pages, strict=True) if text not in page] == []
        assert shell.billing() == []
