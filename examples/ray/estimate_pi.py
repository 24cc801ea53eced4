"""Estimates pi with one Ray actor on each GPU of the cluster. See docs/engines.md for how to submit it."""

import random
from collections import Counter

import ray

SAMPLES = 200_000


@ray.remote(num_gpus=1, num_cpus=0)
class Sampler:
    """An actor holds its GPU for as long as it lives, and finds it in CUDA_VISIBLE_DEVICES."""

    def sample(self, seed: int) -> tuple[str, int]:
        generator = random.Random(seed)
        hits = sum(generator.random() ** 2 + generator.random() ** 2 <= 1 for __ in range(SAMPLES))
        return ray.util.get_node_ip_address(), hits


ray.init()
gpus = int(ray.cluster_resources().get("GPU", 0))
if not gpus:
    raise SystemExit("This cluster has no GPU.")
samplers = [Sampler.remote() for __ in range(gpus)]
results = ray.get([sampler.sample.remote(seed) for seed, sampler in enumerate(samplers)])
nodes = Counter(address for address, __ in results)
estimate = 4 * sum(hits for __, hits in results) / (gpus * SAMPLES)
print(f"pi is about {estimate:.2f}, from {gpus} GPUs on {len(nodes)} nodes")
