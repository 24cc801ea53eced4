# Fine-tunes a small model on two nodes, in a container, with its checkpoints in a bucket. From the collection's root:
#   ansible-playbook gpufleet.cloud.run -e cluster_name=tune -e job_task=examples/finetune/task.yaml \
#     -e job_env=BUCKET=my-checkpoints -e job_bucket_access=s3 -e job_down_after=true
# A second run goes on from the last checkpoint.
name: finetune
num_nodes: 2
workdir: examples/finetune

resources:
  image_id: docker:pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
  any_of:
    - accelerators: L4:1
    - accelerators: L40:1
    - accelerators: A100:1

envs:
  BUCKET:
  STEPS: 200

file_mounts:
  /checkpoints:
    name: $BUCKET
    mode: MOUNT_CACHED

run: |
  torchrun --nnodes "$NNODES" --node-rank "$NODE_RANK" --nproc-per-node "$NPROC_PER_NODE" \
    --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT" finetune.py --steps "$STEPS" --folder /checkpoints
