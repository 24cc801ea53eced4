---
plugin: gpufleet.cloud.nodes
clusters: [gang]
clouds: [fluidstack]
