---
# The file behind every inventory source. AWX turns a source's variables into environment variables.
plugin: gpufleet.cloud.nodes
clouds: ["{{ lookup('ansible.builtin.env', 'GPUFLEET_AWX_CLOUD') }}"]
# Sources share one inventory, where two hosts of one name would become one.
hostname_suffix: cloud
# A source deletes a group that it has stopped listing, with the hosts of other sources in it.
empty_gpu_groups: true
address: "{{ lookup('ansible.builtin.env', 'GPUFLEET_AWX_ADDRESS') }}"
ssh_jump_host: "{{ lookup('ansible.builtin.env', 'GPUFLEET_AWX_SSH_JUMP_HOST') }}"
ssh_user: "{{ lookup('ansible.builtin.env', 'GPUFLEET_AWX_SSH_USER') }}"
