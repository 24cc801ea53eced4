"""The walk-throughs that need full nodes."""

import shutil

import pytest
from buckets import Store
from guides import Guide
from people import Colleague
from recovering import preempt
from shell import ROOT, changed_counts, eventually, open_shell, published

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("guides")]


def test_fine_tune_on_spot_gpus():
    guide = Guide("spot-fine-tune")
    with open_shell("full", ["gcp"], buckets=True) as shell:
        shutil.copytree(ROOT / "examples", shell.home / "clone/examples")
        variables = guide.variables()
        # The nodes have no route to a package index, so they get the sandbox's torch.
        variables["job_env"] |= {"PATH": "/srv/torch/bin:/usr/local/bin:/usr/bin:/bin", "STEPS": 300}
        shell.write("clone/night.yml", variables)
        place = {"cwd": shell.home / "clone", "env": {"ANSIBLE_CONFIG": str(ROOT / "ansible.cfg")}}
        # Less the job's own lines, which hold torch's traceback when its peer is preempted.
        scripts = (f"set -o pipefail; {command} | grep -v '^.spot-'" for _, command in guide.commands)
        outputs = (shell.run("bash", "-ec", script, **place) for script in scripts)

        assert ("would create 2 x" in next(outputs), shell.billing()) == (True, [])
        next(outputs)
        assert "night" in next(outputs)
        eventually(lambda: any(name.endswith(".pt") for name in Store(shell).names("my-checkpoints")))
        preempt(shell, 1, "spot")
        job = published(next(outputs))["job"]
        assert (job["state"], len(job["attempts"])) == ("succeeded", 2)
        assert (published(next(outputs))["clusters"], list(outputs), shell.billing()) == ([], [], [])
        assert "night/step-000000300.pt" in Store(shell).names("my-checkpoints")


def test_slurm_for_a_team():
    with open_shell("full", ["hyperbolic"]) as shell:
        people = {name: Colleague(shell, name) for name in ("alice", "bob")}
        (people["alice"].home / "team.pub").write_text("\n".join(one.public_key for one in people.values()))
        outputs = [people[who].run("bash", "-ec", command) for who, command in Guide("slurm-for-a-team").commands]

        assert "lab-head,lab-worker-1" in outputs[1]
        assert changed_counts(outputs[2]) == {"localhost": 0, "lab-head": 0, "lab-worker-1": 0}
        assert "rank 1 of 2 on lab-worker-1 has GPU 0" in outputs[5]
        assert (len(list(people["alice"].home.glob("lab-results/ranks*"))), shell.billing()) == (2, [])
