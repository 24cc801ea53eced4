"""Real Slurm, munge and WireGuard, on full nodes."""

import pytest
from shell import ROOT, changed_counts

pytestmark = [pytest.mark.full_nodes, pytest.mark.xdist_group("slurm")]

UP = {"cluster_name": "train", "cluster_accelerators": "A100:2", "cluster_clouds": "fluidstack"}
GROUPS = {"head": "boss", "worker": "crew"}
STATES = "sinfo -hN -o '%N=%T'"
KEYS = "sudo cat /etc/munge/munge.key; echo; sed -n 3p ~/.ssh/gpufleet_cluster"


def start_job(shell, head, node, script):
    job = shell.ssh(head, f"sbatch --parsable --no-requeue -w {node} --wrap '{script}'")
    shell.ssh(head, f"timeout 30 sh -c 'until squeue -h -t running -j {job} | grep .; do sleep 0.2; done'")
    return job


def job_state(shell, head, job):
    return shell.ssh(head, f"squeue -h -t all -j {job} -o %T")


@pytest.mark.long
def test_slurm_grows_drains_and_takes_nodes_back(full):
    output = full.playbook("up", "-vvv", cluster_count=2, cluster_engine="slurm", **UP)
    hosts = full.hostvars()
    head = hosts["train-head"]
    keys = full.ssh(head, KEYS).split()
    assert [(len(key) > 60, key in output) for key in keys] == [(True, False)] * 2
    assert full.ssh(head, STATES).split() == ["train-head=idle", "train-worker-1=idle"]
    full.ssh(head, f"cat >ranks.sbatch <<'END'\n{(ROOT / 'examples/slurm/ranks.sbatch').read_text()}END")
    assert sorted(full.ssh(head, "sbatch --quiet --wait ranks.sbatch && cat ranks-*.out").splitlines()) == [
        f"rank {rank} of 2 on {name} has GPU 0, and meets the others at train-head over gpufleet0"
        for rank, name in enumerate(hosts)
    ]

    # From here on the engine is left out, and stays Slurm.
    survivor = start_job(full, head, "train-worker-1", "sleep 999")
    full.playbook("up", cluster_count=3, slurm_settings={"MaxArraySize": 77}, **UP)
    assert (full.ssh(head, KEYS).split(), job_state(full, head, survivor)) == (keys, "RUNNING")
    assert full.ssh(head, "srun -N3 --gres=gpu:2 printenv CUDA_VISIBLE_DEVICES").split() == ["0,1"] * 3
    assert full.ssh(head, "srun -N3 printenv NCCL_SOCKET_IFNAME").split() == ["=gpufleet0"] * 3
    assert full.ssh(head, "ssh train-worker-2 ls .ssh /usr/local/bin").split() == [
        *(".ssh:", "authorized_keys"),
        "/usr/local/bin:",
    ]

    shrink = {"cluster_count": 2, "cluster_allow_shrink": True, **UP}
    last = start_job(full, head, "train-worker-2", "until [ -e done ]; do sleep 0.2; done; sleep 10")
    output = full.playbook("up", ok=False, slurm_drain_timeout=1, **shrink)
    assert f"still runs job {last} on train-worker-2" in output
    assert (len(full.billing()), full.ssh(head, STATES).split()[2]) == (3, "train-worker-2=draining")

    # One run waits for that job, drops its node, and rebuilds a node that a person had taken out.
    full.ssh(head, "sudo scontrol update NodeName=train-worker-1 State=drain Reason=broken")
    full.ssh(head, "ssh train-worker-2 touch done")
    full.playbook("up", cluster_replace=hosts["train-worker-1"]["gpufleet_id"], **shrink)
    assert [job_state(full, head, job) for job in (last, survivor)] == ["COMPLETED", "NODE_FAIL"]
    assert full.ssh(head, STATES).split() == ["train-head=idle", "train-worker-1=idle"]
    assert (
        full.ssh(head, "srun -N2 true && ssh train-worker-1 grep MaxArray /etc/slurm/slurm.conf") == "MaxArraySize=77"
    )

    # A new head brings new keys. The mesh goes in the same run, and is not brought back unasked.
    full.playbook("stop", **UP)
    full.playbook("up", cluster_replace=head["gpufleet_id"], cluster_mesh=False, **UP)
    head = full.hostvars()["train-head"]
    assert set(full.ssh(head, KEYS).split()).isdisjoint(keys)
    assert full.ssh(head, "srun -N2 printenv GLOO_SOCKET_IFNAME").split() == ["eth0"] * 2
    left = full.ssh(head, "ssh train-worker-1 'grep gpufleet-cluster .ssh/authorized_keys; sudo ls /etc/wireguard'")
    assert (left.count("\n"), left.endswith(" gpufleet-cluster")) == (0, True)
    full.ssh(head, "sudo scontrol update NodeName=train-worker-1 State=drain Reason=mine")
    output = full.playbook("up", **UP)
    assert set(changed_counts(output).values()) == {0}
    assert ("train-worker-1 stays as" in output, "nothing is encrypted" in output) == (True, True)


@pytest.mark.long
def test_two_clusters_of_our_own_hosts_and_clear_failures(full):
    full.rent({"name": "train", "count": 3, "accelerators": "A100:2", "clouds": "fluidstack"})
    head, worker, loner = full.hostvars().values()

    def own(host, cluster):
        return {key: value for key, value in host.items() if key.startswith("ansible_")} | {"gpufleet_cluster": cluster}

    groups = {
        "boss": {"hosts": {"zed.example.org": own(head, "Lab A"), "solo": own(loner, "b")}},
        "crew": {"hosts": {"abe.example.org": own(worker, "Lab A")}},
    }
    names = {f"{role}_{kind}_group": group for role in ("mesh", "slurm") for kind, group in GROUPS.items()}
    roles, variables = ["gpufleet.cloud.mesh", "gpufleet.cloud.slurm"], names | {"ansible_pipelining": True}
    play = full.write("play.yml", [{"hosts": "all", "gather_facts": False, "vars": variables, "roles": roles}])

    def form(*flags, ok=True, **extra):
        return full.playbook(play, "-i", full.write("hosts.yml", groups), *flags, ok=ok, **extra)

    assert 0 not in changed_counts(form("--check")).values()
    full.ssh(head, "! ls /etc/gpufleet /etc/wireguard /etc/slurm ~/.ssh/gpufleet_cluster 2>/dev/null | grep .")

    full.ssh(worker, "sudo iptables -t raw -A PREROUTING -p udp --dport 51820 -j DROP")
    full.ssh(loner, "sudo rm /dev/nvidia1")
    output = form(ok=False, mesh_reach_timeout=1)
    assert "zed.example.org: no WireGuard handshake with 1 peer(s): abe.example.org" in output
    assert "solo: nvidia-smi sees 2 GPUs, but only 1 of the device files" in output, output

    full.ssh(loner, "sudo sh -c 'ln -s null /dev/nvidia1; mkdir /etc/slurm; echo ClusterName=x >/etc/slurm/slurm.conf'")
    assert "solo: /etc/slurm/slurm.conf belongs to another Slurm" in form(ok=False, mesh_port=4500)
    assert full.ssh(head, "srun -N2 printenv SLURMD_NODENAME | sort && ssh abe true").split() == ["abe", "zed"]

    full.ssh(loner, "sudo rm /etc/slurm/slurm.conf")
    changes = changed_counts(form())
    assert [host for host, count in changes.items() if count] == ["solo"]
    assert full.ssh(loner, STATES) == "solo=idle"

    assert "Slurm refuses its configuration" in form(ok=False, slurm_settings={"NoSuchSetting": 1})
    assert full.ssh(head, STATES).split() == ["abe=idle", "zed=idle"]
