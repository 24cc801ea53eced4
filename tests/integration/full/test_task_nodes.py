"""What a task may count on in its nodes: SSH from the head, uv, and ports that stay open."""

import json
import re

import pytest
from shell import eventually

pytestmark = [pytest.mark.full_nodes, pytest.mark.xdist_group("tasks"), pytest.mark.long]

TASK = """\
num_nodes: 2
resources: {accelerators: L40, ports: PORT}
setup: uv venv --quiet --clear && uv pip install --quiet tabulate
run: |
  .venv/bin/python -c 'import tabulate; print("has tabulate")'
  if [ $SKYPILOT_NODE_RANK = 0 ]; then
    for ip in $SKYPILOT_NODE_IPS; do ssh $ip 'echo "reached $(hostname)"'; done
    echo copied >note && scp -q note train-worker-1:note
    ssh train-worker-1 'cat note; setsid sleep 4321 >/dev/null 2>&1 &'
  fi
  exit $STATUS
"""


def test_ssh_uv_and_ports(full):
    task = full.write("task.yaml", TASK.replace("PORT", "8888"))
    output = full.playbook("run", cluster_name="train", job_task=task, job_env="STATUS=0")
    assert output.count("] has tabulate") == 2
    assert len(set(re.findall(r"\[train-head\] reached (\S+)", output))) == 2
    assert "[train-head] copied" in output
    head, worker = full.hostvars().values()
    assert "Permission denied" in full.ssh(head, "ssh -oStrictHostKeyChecking=no train-worker-1 true", ok=False)
    full.ssh(worker, "pkill -x sleep")

    task = full.write("task.yaml", TASK.replace("PORT", "6006").replace("exit $STATUS", "exit $((RANK == 0))"))
    full.playbook("run", ok=False, cluster_name="train", job_task=task, job_stop_grace=1)
    eventually(lambda: full.ssh(worker, "pgrep -x sleep; grep gpufleet-job .ssh/authorized_keys; true") == "", 10)
    assert json.loads(full.ssh(head, "cat /etc/gpufleet/node.json"))["rules"]["ports"] == ["6006", "8888"]
