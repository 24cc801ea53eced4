"""The demo's job: one Ray task on each node, holding all of that node's GPUs."""

import socket

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def describe() -> str:
    return f"Ray task on {socket.gethostname()} ({ray.util.get_node_ip_address()}) holds {len(ray.get_gpu_ids())} GPUs"


ray.init(logging_level="error", log_to_driver=False)
tasks = [
    ray.remote(describe)
    .options(
        num_gpus=node["Resources"]["GPU"],
        scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
    )
    .remote()
    for node in ray.nodes()
    if node["Alive"]
]
print("\n".join(sorted(ray.get(tasks))))
