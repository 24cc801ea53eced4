---
plugin: gpufleet.cloud.nodes
clusters: [molecule-slurm]
clouds: [hyperbolic]
