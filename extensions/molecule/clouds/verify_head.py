"""Runs on each head, with Ray's Python."""

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

ray.init(address="auto")
nodes = {node["NodeManagerAddress"]: node["NodeID"] for node in ray.nodes() if node["Alive"]}
assert len(nodes) == 2, nodes
where = ray.remote(lambda: (ray.util.get_node_ip_address(), len(ray.get_gpu_ids())))
for address, node_id in nodes.items():
    pinned = NodeAffinitySchedulingStrategy(node_id, soft=False)
    assert ray.get(where.options(num_gpus=8, scheduling_strategy=pinned).remote(), timeout=120) == (address, 8)
