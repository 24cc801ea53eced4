---
plugin: gpufleet.cloud.nodes
clusters: [molecule-mesh]
clouds: [fluidstack]
