# Trains on two spot nodes, and goes on from its last checkpoint after a preemption. From the collection's root:
#   ansible-playbook gpufleet.cloud.run -e cluster_name=spot -e job_id=night -e job_task=examples/spot/task.yaml \
#     -e job_env=BUCKET=my-checkpoints -e job_bucket_access=s3 -e job_down_after=true -e cluster_ttl=12h
name: spot
num_nodes: 2
workdir: examples/spot

resources:
  use_spot: true
  job_recovery: FAILOVER
  ordered:
    - accelerators: L4:1
    - accelerators: V100:1

envs:
  BUCKET:
  STEPS: 600
  PAUSE: 0.1  # Seconds a step, which leaves time to try a preemption.

file_mounts:
  /checkpoints:
    name: $BUCKET
    mode: MOUNT

setup: |
  python3 -c 'import torch' 2>/dev/null || { python3 -m venv ~/spot && ~/spot/bin/pip install torch; }

run: |
  PATH=$HOME/spot/bin:$PATH
  python3 -m torch.distributed.run --nnodes "$NNODES" --node-rank "$NODE_RANK" --nproc-per-node "$NPROC_PER_NODE" \
    --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT" \
    train.py --steps "$STEPS" --pause "$PAUSE" --folder "/checkpoints/$SKYPILOT_TASK_ID"
