# A small HTTP service. From the collection's root:
#   ansible-playbook gpufleet.cloud.run -e cluster_name=api -e job_task=examples/service/task.yaml -e cluster_ttl=1h
# The run ends once the service is ready, and prints its URL. job_action=cancel stops it, and down ends the bill.
name: gpu-names
workdir: examples/service

resources:
  ports: 8080
  any_of:
    - accelerators: L4:1
    - accelerators: L40:1
    - accelerators: A100:1

service:
  readiness_probe:
    path: /health
    initial_delay_seconds: 60

run: python3 server.py 8080
