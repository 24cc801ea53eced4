"""SkyPilot task files, from the bytes on disk to the scripts, files and cluster options that they ask for."""

import json
import time
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import parse_spec
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job import needs, work
from shell import ROOT

TASK = """\
# Größe: 日本語 🚀
name: naïve
num_nodes: 2
resources:
  accelerators: H100:8  # a comment
  ports:
envs:
  <<: &shared {VERSION: 1.10, DEBUG: no}
  SEED: 010
  EMPTY: ""
  WORD: &word é
  AGAIN: *word
secrets:
file_mounts: {}
setup:
run: |
  list=(a b)
  echo ${#list[@]} '{{.Name}}' {% if %} "$WORD" # kept
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, overridden=(), nodes=1, **variables):
        (tmp_path / "task.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        job = work.Job({"task": "task.yaml", **variables}, [tmp_path], needs.Setting(overridden, "train", bool))
        wanted, works = job.resources(), job.assemble()
        options = wanted.options(nodes)
        parse_spec(options, 0)  # The cluster module takes them.
        return works[0] if len(works) == 1 else works, options, wanted

    return read


@pytest.mark.parametrize(
    "content",
    [
        TASK,
        TASK.replace("\n", "\r\n"),
        TASK.encode("utf-8-sig"),
        f"%YAML 1.1\n---\n{TASK}...\n",
        f"---\n{TASK}---\n# nothing more\n",
    ],
    ids=["plain", "crlf", "bom", "directive", "empty document"],
)
def test_the_text_arrives_as_typed(read, content):
    job, options, _ = read(content)
    assert job.run == """list=(a b)\necho ${#list[@]} '{{.Name}}' {% if %} "$WORD" # kept\n"""
    assert job.env == {"VERSION": "1.10", "DEBUG": "no", "SEED": "010", "EMPTY": "", "WORD": "é", "AGAIN": "é"}
    assert (job.title, job.setup, job.mounts, job.workdir) == ("naïve", "", [], "~/sky_workdir")
    assert options == {"accelerators": "H100:8"}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("{gpus: {H100: 8}, cpus: 32+, use_spot: True}", {"accelerators": "H100:8", "cpus": "32+", "spot": True}),
        ("{accelerators: {A100:1, L40:1}}", {"accelerators": "A100:1,L40:1"}),
        ("{cloud: FluidStack, region: CANADA}", {"infra": ["fluidstack/CANADA"]}),
        ("{zone: a}", {"infra": ["*/*/a"]}),
        ("{infra: '*'}", {}),
        ("{ports: [8080, 9000-9010], job_recovery: none}", {"ports": ["8080", "9000-9010"]}),
        ("{max_hourly_cost: 2.5}", {"max_hourly_cost": "10.0000"}),
        ("{accelerator_args: {runtime_version: v2, tpu_vm: true}}", {"image": "v2"}),
        (
            "{volumes: [{name: d, path: /d, disk_size: 10, attach_mode: read_write, auto_delete: false}]}",
            {"volumes": [{"name": "d", "path": "/d", "size": "10", "mode": "read_write", "auto_delete": False}]},
        ),
        (
            "{accelerators: [H100:8, L40]}",
            {"alternatives": [{"accelerators": "H100:8"}, {"accelerators": "L40"}], "ordered": True},
        ),
        (
            "{cpus: 4+, use_spot: true, any_of: [{infra: hyperbolic}, {use_spot: false}]}",
            {
                "cpus": "4+",
                "alternatives": [{"spot": True, "infra": ["hyperbolic"]}, {"spot": False}],
                "ordered": False,
            },
        ),
        (
            "{cloud: fluidstack, ordered: [{region: B}, {infra: azure}, {region: A}]}",
            {"alternatives": [{"infra": ["fluidstack/B"]}, {"infra": ["fluidstack/A"]}], "ordered": True},
        ),
        (
            "{image_id: {east: e, west: w}}",
            {
                "alternatives": [{"image": "e", "infra": ["*/east"]}, {"image": "w", "infra": ["*/west"]}],
                "ordered": False,
            },
        ),
    ],
)
def test_resources_become_cluster_options(read, block, expected):
    assert read(f"resources: {block}", nodes=4)[1] == expected


@pytest.mark.parametrize(
    ("autostop", "expected"),
    [
        ("true", ["5m", "stop"]),
        ("10", ["10m", "stop"]),
        ("0", ["1m", "stop"]),
        ("{idle_minutes: 2h, down: true, wait_for: jobs_and_ssh}", ["2h", "down"]),
        ("false", ["off"]),
        ("-1", ["off"]),
        ("", []),
    ],
)
def test_autostop(read, autostop, expected):
    assert list(read(f"resources: {{autostop: {autostop}}}")[2].idle.values()) == expected


def test_a_variable_replaces_a_field_even_one_that_would_be_refused(read):
    task = "resources: {cloud: aws, image_id: 'docker:x', cpus: 8, any_of: [{gpus: V100}, {gpus: T4}]}"
    assert read(task, overridden=["infra", "image", "accelerators"])[1] == {"cpus": "8"}


def test_all_that_cannot_be_honoured_is_named_at_once(read):
    task = """
service: {replicas: 2, tls: {keyfile: k}}
config: {docker: {run_option: x}, gcp: {force_enable_external_ips: true}}
volumes: {/mnt: {name: v, sub_path: a}}
pool: {workers: 2}
numnodes: 2
workdir: {url: x, branch: y}
run: [a, b]
envs: {A: [1]}
file_mounts: {/a: "https://a.blob.core.windows.net/b", /b: {name: xyz, mode: LINK}, /c: }
resources:
  infra: azure/eastus
  image_id: {a: "docker:a", b: "docker:b"}
  job_recovery: SOMETIMES
  use_spot: perhaps
  accelerator_args: {tpu_vm: false}
  autostop: {wait_for: none, hook: ls}
  any_of: [{priority: 1}, {ports: 80}]
"""
    with pytest.raises(FleetError) as api_error:
        read(task)
    fields = "service.tls config.docker.run_option volumes./mnt.sub_path pool numnodes workdir.branch run envs.A"
    fields += " file_mounts./a file_mounts./b.mode file_mounts./c"
    inner = "infra image_id job_recovery use_spot accelerator_args.tpu_vm autostop.wait_for autostop.hook any_of"
    for name in [*fields.split(), *(f"resources.{name}" for name in [*inner.split(), "any_of[0].priority"])]:
        assert f" {name} (" in str(api_error.value)
    assert "did you mean num_nodes?" in str(api_error.value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
MERGE_BOMB = "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(99))


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (BOMB, "aliases expanded"),
        (MERGE_BOMB, "aliases expanded"),
        ("run: &a [*a]", "no finished anchor"),
        ("run: " + "[" * 50 + "]" * 50, "nested too deeply"),
        ("run: " + "[" * 500_000, "nest"),
        ("run: ls\n#" + "x" * (1 << 20), "over 1 MiB"),
        ("run: a\nrun: b", "line 2: run is given twice"),
        ("execution: parallel\n---\nrun: a\n---\nrun: b", "one after another"),
        ("run: ls\n---\n" * 51, "over 50 tasks"),
        ("run: ~/sky_templates/ray/start_cluster", "only SkyPilot's nodes have"),
        ("run: !!python/object/apply:os.getcwd []", "tags are not supported"),
        ("run: ls\nname: caf\xe9".encode("cp1252"), "line 2: this is not UTF-8"),
        (TASK.encode("utf-16"), "line 1: this is not UTF-8"),
        ("envs:\n\tA: b", "line 2: this is not YAML"),
        ("name:\xa0a\nrun: ls", "Line 1 has a no-break space"),
        ("```yaml\nrun: ls\n```", "Markdown fence"),
        ("run: \0", "control character"),
        ("", "not a task file"),
        ("echo hello", "use job_script"),
        ("num_nodes: 0", "from 1 to 1000"),
        ("workdir: nowhere", "workdir: there is no"),
        ("workdir: ~/", "your whole home"),
        ("envs: {1st: a}", "not a variable's name"),
        ("envs: {UNSET_NAME: }", "UNSET_NAME has no value"),
        ("secrets: {T: *hunter2}", "alias"),
        ("secrets: {T: !hunter2 }", "tags"),
        ('secrets:\n  T: "hunter2\nrun: ls', "not YAML"),
        ("secrets: hunter2", "must be a mapping"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_a_bad_file_is_refused_at_once_without_being_quoted(read, content, hint):
    began = time.process_time()
    with pytest.raises(FleetError) as api_error:
        read(content)
    assert hint in str(api_error.value)
    assert "hunter2" not in str(api_error.value)
    assert time.process_time() - began < 1


def test_where_values_come_from(read, monkeypatch):
    for name in ("MODEL", "TOKEN", "HYPERBOLIC_API_KEY"):
        monkeypatch.setenv(name, f"exported {name}")
    task = "envs: {MODEL: , SIZE: 7b, KEY: }\nsecrets: {TOKEN: , OTHER: x}"
    job, _, _ = read(task, env="SIZE=70b\nOTHER='a b=c'", secrets={"KEY": 12})
    assert job.env == {"MODEL": "exported MODEL", "SIZE": "70b"}
    assert job.secrets == {"KEY": "12", "TOKEN": "exported TOKEN", "OTHER": "a b=c"}
    assert job.inherited == ["MODEL", "TOKEN"]
    with pytest.raises(FleetError, match="may be a cloud credential"):
        read("secrets: {HYPERBOLIC_API_KEY: }")
    assert read("secrets: {HYPERBOLIC_API_KEY: }", secrets="HYPERBOLIC_API_KEY")[0].secrets


def test_paths_take_variables_and_start_at_the_workdir(read, tmp_path):
    (tmp_path / "7b").mkdir()
    (tmp_path / "a.txt").touch()
    job, _, _ = read("envs: {S: 7b}\nworkdir: $S\nfile_mounts:\n  /d/${S}: ./${S}\n  conf/: a.txt\n  ~/b: a.txt")
    assert [(str(mount.source.relative_to(tmp_path)), mount.destination) for mount in job.mounts] == [
        ("7b", "~/sky_workdir"),
        ("7b", "/d/7b"),
        ("a.txt", "~/sky_workdir/conf/a.txt"),
        ("a.txt", "~/b"),
    ]


def test_the_example_is_whole_from_the_root(read, monkeypatch):
    monkeypatch.chdir(ROOT)
    job, options, _ = read(Path("examples/torchrun/task.yaml").read_text())
    assert (job.mounts[0].source / "all_reduce.py").exists()
    assert len(options["alternatives"]) == 3


@pytest.mark.parametrize(
    ("task", "container", "options"),
    [
        ("resources: {image_id: 'docker:a/b:1'}", "a/b:1", {}),
        ("resources: {image_id: {docker: a}}", "a", {}),
        ("resources: {image_id: {docker: a, east: e}}", "a", {"image": "e", "infra": ["*/east"]}),
        ("resources: {image_id: 'skypilot:gpu-ubuntu-2204'}", None, {}),
        ("resources: {any_of: [{infra: k8s, image_id: 'docker:a'}, {infra: gcp}]}", None, {"infra": ["gcp"]}),
        (
            "resources: {image_id: 'docker:b'}\nenvs: {SKYPILOT_DOCKER_SERVER: 'https://r.example.org/'}",
            "r.example.org/b",
            {},
        ),
    ],
)
def test_images(read, task, container, options):
    job, found, _ = read(task)
    assert (job.image and job.image.image, found) == (container, options)


def test_job_image_replaces_the_tasks_and_a_password_is_always_secret(read):
    task = "resources: {image_id: 'docker:a'}\nenvs: {SKYPILOT_DOCKER_USERNAME: u, SKYPILOT_DOCKER_PASSWORD: hunter2}"
    job = read(task, image="docker:b", container_options="-v '/a b:/c'")[0]
    assert (job.image.image, job.image.options, list(job.secrets)) == (
        "b",
        ["-v", "/a b:/c"],
        ["SKYPILOT_DOCKER_PASSWORD"],
    )
    assert "hunter2" not in repr(job)
    assert read(task, image=False)[0].image is None
    with pytest.raises(FleetError, match="not the name of a container image"):
        read(task, image="--privileged")


@pytest.mark.parametrize(
    ("block", "container", "options"),
    [
        ("{infra: k8s/ctx, image_id: 'a:1', ephemeral_storage: 50}", "a:1", {"disk_size": "50"}),
        ("{cloud: runpod, instance_type: 1x_L4, gpus: L4}", None, {"accelerators": "L4"}),
        ("{infra: azure/eastus, image_id: my-image}", None, {}),
    ],
)
def test_a_task_for_another_place_names_the_variable_that_runs_it_here(read, block, container, options):
    with pytest.raises(FleetError, match="add -e cluster_infra='\\*'"):
        read(f"resources: {block}")
    job, found, _ = read(f"resources: {block}", overridden=["infra"])
    assert (job.image and job.image.image, found) == (container, options)


def test_config_is_honoured_skipped_or_refused(read):
    config = "config: {aws: {vpc_name: a}, kubernetes: {pod_config: {a: b}}, gcp: {vpc_name: net, %s}}\n"
    flex = read(config % "managed_instance_group: {run_duration: 3600}, enable_gpu_direct: true")[1]
    assert flex == {
        "gcp_network": "net",
        "gcp_flex_start": True,
        "ttl": "3600s",
        "network_tier": "best",
        "infra": ["gcp"],
    }
    assert "ttl" not in read(config % "managed_instance_group: {run_duration: 1}, x: y" + "resources: {infra: oci}")[1]
    for section, name in (
        (config % "x: y", "config.gcp.x"),
        ("config: {nvidia_gpus: {disable_ecc: true}}", "disable_ecc"),
    ):
        with pytest.raises(FleetError, match=f"{name} .there is no option"):
            read(section)


def test_volumes_of_all_three_kinds(read):
    task = """
envs: {DISK: sets}
volumes: {/a: $DISK, /b: {size: 2Ti}}
file_mounts: {/c: {name: fast, store: volume, persistent: false, config: {disk_size: 10, disk_tier: high}}}
resources: {volumes: [{name: d, path: /d}]}
"""
    job, options, _ = read(task)
    assert (job.mounts, job.buckets) == ([], [])
    assert options["volumes"] == [
        {"name": "d", "path": "/d"},
        {"name": "sets", "path": "/a"},
        {"name": options["volumes"][2]["name"], "path": "/b", "size": "2TiB", "auto_delete": True},
        {"name": "fast", "path": "/c", "size": "10", "tier": "high", "auto_delete": True},
    ]
    assert options["volumes"][2]["name"].startswith("train-")


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        (["{cpus: 4}", "{gpus: L4}"], {"cpus": "4+", "accelerators": "L4"}),
        (["{gpus: 'H100:8', use_spot: true}", "{gpus: [L4, H100]}"], {"accelerators": "H100:8"}),
        (["{memory: 1TB, ports: 80}", "{memory: 64+, ports: 90}"], {"memory": "1TB+", "ports": ["80", "90"]}),
        (["{gpus: L4}", "{gpus: H100}"], "task 2: resources.accelerators"),
        (["{infra: gcp}", "{}", "{infra: oci}"], "task 3: resources.infra"),
    ],
)
def test_a_pipeline_gets_one_cluster_that_fits_each_task(read, blocks, expected):
    pipeline = "\n---\n".join(f"run: ls\nresources: {block}" for block in blocks)
    if isinstance(expected, str):
        with pytest.raises(FleetError, match=expected):
            read(pipeline)
    else:
        assert read(pipeline)[1] == expected


def test_a_new_cluster_gets_skypilots_usual_size(read):
    def new(block, *overridden):
        return needs.for_new_cluster(read(f"resources: {block}")[2], overridden).options(1)

    assert new("{}") == {"preferred_disk_size": 256, "cpus": "8+", "memory": "4x"}
    assert new("{}", "accelerators") == {"preferred_disk_size": 256}
    assert new("{cpus: 2}") == {"preferred_disk_size": 256, "cpus": "2"}


@pytest.mark.parametrize(
    ("entry", "hint"),
    [
        ("{name: $UNSET}", "a variable has no value"),
        ("{name: $TOKEN}", "a secret would show"),
        ("{source: 's3://abc', store: gcs}", "the source is on s3"),
        ("{name: abc, store: azure}", "azure is no store here"),
        ("'s3://abc/../d'", "must be a plain one"),
        ("{name: abc, source: '~'}", "your whole home"),
        ("{name: abc, config: {mount_cached: {rc: true}}}", "unknown field"),
    ],
)
def test_a_bad_bucket(read, entry, hint):
    with pytest.raises(FleetError, match=hint) as refusal:
        read(f"secrets: {{TOKEN: hunter2}}\nfile_mounts: {{/d: {entry}}}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("conda activate a || conda create -n a", {"conda": ["conda"]}),
        ("source ~/miniconda3/bin/activate", {"conda": ["~/miniconda3/bin/conda"]}),
        ("if ! uv venv; then exit; fi; python a.py", {"uv": ["uv"]}),
        ("pip install torch && A=1 python a.py", {"conda": ["python", "pip"]}),
        ("python3 -m venv v; source v/bin/activate; pip install a", {}),
        ("curl -LsSf https://astral.sh/uv/install.sh | sh; uv sync", {}),
        ("bash Miniconda3-latest-Linux-x86_64.sh -b; conda list", {}),
        ("# conda is not needed; uv neither\necho conda uv uvicorn; uvicorn app", {}),
    ],
)
def test_the_tools_that_a_script_counts_on(read, script, expected):
    assert {tool: one["for"] for tool, one in read(f"run: {json.dumps(script)}")[0].tools.items()} == expected
