# An all-reduce over two nodes. From the collection's root:
#   ansible-playbook gpufleet.cloud.run -e cluster_name=ddp -e job_task=examples/torchrun/task.yaml -e job_down_after=true
name: all-reduce
num_nodes: 2
workdir: examples/torchrun

resources:
  any_of:
    - accelerators: L4:1
    - accelerators: L40:1
    - accelerators: A100:1

setup: |
  set -e
  if ! command -v torchrun >/dev/null; then
    python3 -m venv ~/torch
    ~/torch/bin/pip install --quiet numpy torch
  fi

run: |
  PATH=$PATH:~/torch/bin
  torchrun --nnodes "$NNODES" --node-rank "$NODE_RANK" --nproc-per-node "$NPROC_PER_NODE" \
    --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT" all_reduce.py
