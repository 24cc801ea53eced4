---
num_nodes: 2
file_mounts:
  /data/mounted.yaml: verify_task.yaml
setup: echo 'export FROM_BASHRC=yes' >>~/.bashrc
run: |
  set -ex
  [ "$FROM_BASHRC" = yes ]
  grep -q num_nodes /data/mounted.yaml
  own=$(echo "$SKYPILOT_NODE_IPS" | sed -n "$((NODE_RANK + 1))p")
  ip -brief address show dev "$GLOO_SOCKET_IFNAME" scope global | grep -F " $own/"
  [ "$(ulimit -Sn)" -gt 1024 ]
  pgrep --exact gpufleet-job
  sudo setsid sleep 300 &
  until pgrep --exact sleep; do :; done
  [ "$NODE_RANK" = 1 ] || wait
  timeout 2 tail -f /dev/null || exit 42
