---
plugin: gpufleet.cloud.nodes
clusters: [molecule]
clouds: [hyperbolic]
