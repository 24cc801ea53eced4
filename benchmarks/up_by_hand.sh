#!/bin/bash
# The baseline for up: a firewall, a hosts file and Ray under systemd, over parallel ssh, with nothing to spare.
# Usage: up_by_hand.sh OBJECT_STORE_BYTES PORT:ADDRESS...   (the head first)
set -euo pipefail
store=$1
shift
addresses=("${@#*:}") head=${1#*:} token=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
peers=$(IFS=,; echo "${addresses[*]}")

on() {
    ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error -o ControlMaster=auto \
        -o ControlPersist=20 -o ControlPath="$HOME/by-hand-%p" -p "${1%:*}" ubuntu@127.0.0.1 "$2"
}

everywhere() {
    local step=$1 jobs=() node
    shift
    for node; do "$step" "$node" & jobs+=($!); done
    for job in "${jobs[@]}"; do wait "$job"; done
}

prepare() {
    on "$1" "set -e; nvidia-smi -L >/dev/null
        sudo apt-get update -qq; sudo apt-get install -qq -y --no-install-recommends nftables >/dev/null
        sudo nft 'table inet wall { chain in { type filter hook input priority 0; policy drop; iif lo accept
            ct state established,related accept; tcp dport 22 accept; ip saddr { $peers } accept; }; }'
        rank=0; for peer in ${addresses[*]}; do echo \$peer node\$rank; rank=\$((rank + 1)); done | sudo tee -a /etc/hosts
        python3 -m zipfile -e /srv/wheels/uv-*.whl uv; uv=\$(echo uv/*.data/scripts/uv); chmod +x \$uv
        \$uv venv -q --python python3 venv; \$uv pip install -q --python venv 'ray[default]'
        mkdir -p .ray; echo $token >.ray/auth_token; echo '{}' >ray_bootstrap_config.yaml"
}

start() {
    local address=${1#*:} role="--address=$head:6379"
    [ "$address" != "$head" ] || role="--head --port=6379"
    on "$1" "sudo systemd-run -q --uid=ubuntu -E RAY_AUTH_MODE=token -E RAY_USAGE_STATS_ENABLED=0 \
        \$HOME/venv/bin/ray start --block --disable-usage-stats --node-ip-address=$address --num-gpus=8 \
        --resources='{\"TPU\":0}' --object-store-memory=$store $role"
}

everywhere prepare "$@"
everywhere start "$@"
on "$1" "python3 - <<'PYTHON'
import json, time, urllib.request
ask = urllib.request.Request('http://127.0.0.1:8265/api/v0/nodes', headers={'Authorization': 'Bearer $token'})
for attempt in range(600):
    try:
        nodes = json.load(urllib.request.urlopen(ask))['data']['result']['result']
        if sum(node['state'] == 'ALIVE' for node in nodes) == $#:
            break
    except OSError:
        pass
    time.sleep(0.3)
else:
    raise SystemExit('Ray did not form')
PYTHON"
