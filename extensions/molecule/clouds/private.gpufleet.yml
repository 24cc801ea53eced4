---
plugin: gpufleet.cloud.nodes
clouds: [fluidstack]
ssh_jump_host: "{{ lookup('ansible.builtin.env', 'GPUFLEET_SANDBOX_JUMP_HOST') }}"
