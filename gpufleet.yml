---
plugin: gpufleet.cloud.nodes
