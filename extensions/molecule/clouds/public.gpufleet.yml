---
plugin: gpufleet.cloud.nodes
clouds: [gcp, oci, cudo]
