---
# What the nodes have answered so far.
_health_steps: {local_checks: _health_local_checks, peers: _health_peers, start: _health_start, collect: _health_collect}
_health_results: "{{ lookup('gpufleet.cloud.results', hostvars['localhost']._health_visited, _health_steps) }}"
