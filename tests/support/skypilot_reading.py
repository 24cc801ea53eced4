"""Prints, as JSON, how SkyPilot reads the task files that are named. It runs in SkyPilot's own environment."""

import json
import sys

from sky.utils import dag_utils


def resources(one):
    images = dict(one.image_id or {})
    return {
        "cloud": one.cloud and str(one.cloud).lower(),
        "region": one.region,
        "accelerators": [f"{name}:{count:g}" for name, count in (one.accelerators or {}).items()],
        "cpus": one.cpus,
        "memory": one.memory,
        "spot": one.use_spot,
        "disk_size": one.disk_size,
        "disk_tier": one.disk_tier and one.disk_tier.value,
        "ports": one.ports or [],
        "container": one.extract_docker_image(),
        "image": next((image for image in images.values() if not image.startswith(("docker:", "skypilot:"))), None),
        "login": one.docker_login_config and vars(one.docker_login_config),
        "config": one.cluster_config_overrides,
    }


def storage(one):
    cached = one.resolve_mount_cached_config()
    return {
        "name": one.name,
        "source": one.source,
        "stores": [store.value.lower() for store in one.stores],
        "mode": one.mode.value,
        "persistent": one.persistent,
        "cached": cached.to_yaml_config() if cached else {},
    }


def service(spec):
    return {
        "path": spec.readiness_path,
        "patience": spec.initial_delay_seconds,
        "timeout": spec.readiness_timeout_seconds,
        "post_data": spec.post_data,
        "headers": spec.readiness_headers or {},
        "port": spec.ports,
    }


def task(one):
    return {
        **{field: getattr(one, field) for field in ("name", "num_nodes", "setup", "run", "workdir", "envs")},
        "secrets": {name: value.get_secret_value() for name, value in one.secrets.items()},
        "file_mounts": one.file_mounts or {},
        "storage": {path: storage(entry) for path, entry in one.storage_mounts.items()},
        "volumes": one.volumes or {},
        "service": one.service and service(one.service),
        "is_ordered": isinstance(one.resources, list) and len(one.resources) > 1,
        "resources": list(map(resources, one.resources)),
    }


print(json.dumps({path: list(map(task, dag_utils.load_chain_dag_from_yaml(path).tasks)) for path in sys.argv[1:]}))
