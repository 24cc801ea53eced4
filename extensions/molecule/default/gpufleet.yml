---
plugin: gpufleet.cloud.nodes
clusters: [molecule]
