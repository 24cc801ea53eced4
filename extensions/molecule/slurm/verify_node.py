"""Runs on every node, with its rank as the argument."""

import os
import re
import subprocess
import sys
from pathlib import Path


def output(command):
    done = subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    return done.stdout.split()


names = ["molecule-slurm-head", "molecule-slurm-worker-1", "molecule-slurm-worker-2"]
rank = int(sys.argv[1])
assert output("systemctl is-enabled munge slurmd gpufleet-firewall") == ["enabled"] * 3
assert output("sudo stat -c '%a %U' /etc/munge/munge.key") == ["400", "munge"]
assert Path("/usr/sbin/slurmctld").exists() == (Path.home() / ".ssh/gpufleet_cluster").exists() == (rank == 0)

cpus, memory, gres = output(f"sinfo -h -p main -n {names[rank]} -o '%c %m %G'")
measured = int(re.search(r"MemTotal: +(\d+)", Path("/proc/meminfo").read_text())[1]) // 1024
assert (int(cpus), gres) == (os.cpu_count(), "gpu:8")
assert 0.9 * measured < int(memory) < measured

# From a worker too, whose srun the other nodes must call back through its firewall.
assert sorted(output("timeout 120 srun -N3 --gres=gpu:8 printenv SLURMD_NODENAME")) == names
if rank == 0:
    assert output("sinfo -h -p short -o %l") == ["5:00"]
    assert len({output(f"ssh -o BatchMode=yes {name} hostname")[0] for name in names}) == 3
