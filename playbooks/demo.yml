---
# Run it with `make demo`.
- name: Introduce the demo
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Refuse to rent 24 real H100s
      ansible.builtin.assert:
        that: lookup('ansible.builtin.env', 'GPUFLEET_SANDBOX_NODES') in ['full', 'light']
        fail_msg: "The demo runs in the sandbox, on full or light nodes: use make demo."
        quiet: true

    - name: Choose what the nodes can do
      ansible.builtin.set_fact:
        _demo_has_ray: "{{ lookup('ansible.builtin.env', 'GPUFLEET_SANDBOX_NODES') == 'full' }}"

    - name: Say what is real
      gpufleet.cloud.internal.report:
        lines:
          - >-
            The clouds and the GPUs are emulated, and nothing is billed.
            {{ 'SSH and Ray are real.' if _demo_has_ray | bool
               else 'SSH is real. Ray needs full nodes, which need root, so a gang job runs in its place.' }}
          - ""
          - "== Offers for 3 nodes of 8 H100s"

- name: List the offers
  ansible.builtin.import_playbook: offers.yml
  vars:
    cluster_count: 3
    cluster_accelerators: H100:8

- name: Announce the launch
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Print a heading
      gpufleet.cloud.internal.report:
        lines: ["", "== Up: the cheapest offer first, and all nodes or none"]

- name: Rent the cluster
  ansible.builtin.import_playbook: up.yml
  vars:
    cluster_name: demo
    cluster_count: 3
    cluster_accelerators: H100:8
    cluster_ttl: 1h
    cluster_engine: "{{ 'ray' if hostvars['localhost']._demo_has_ray | bool else 'none' }}"

- name: Show the inventory
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask the inventory plugin
      ansible.builtin.command:
        argv: [ansible-inventory, --inventory, "{{ playbook_dir }}/files/gpufleet.yml", --graph, cluster_demo]
      environment:
        ANSIBLE_COLLECTIONS_PATH: "{{ lookup('ansible.builtin.config', 'COLLECTIONS_PATHS') | join(':') }}"
      changed_when: false
      register: _demo_graph

    - name: Print the graph
      gpufleet.cloud.internal.report:
        lines: "{{ ['', '== Inventory'] + _demo_graph.stdout_lines + ['', '== A task on each node'] }}"

- name: Run the job
  ansible.builtin.import_playbook: run.yml
  vars:
    cluster_name: demo
    _demo_ray_job: >-
      [ "$RANK" != 0 ] || ray-python -c {{ lookup('ansible.builtin.file', playbook_dir ~ '/files/demo_ray_job.py') | quote }}
    _demo_gang_job: echo "rank $RANK of $WORLD_SIZE, head at $MASTER_ADDR, $(nvidia-smi -L | wc -l) GPUs"
    job_command: "{{ _demo_ray_job if hostvars['localhost']._demo_has_ray | bool else _demo_gang_job }}"

- name: Announce the teardown
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Print a heading
      gpufleet.cloud.internal.report:
        lines: ["", "== Down"]

- name: Delete the cluster
  ansible.builtin.import_playbook: down.yml
  vars:
    cluster_name: demo

- name: Show that nothing is left
  ansible.builtin.import_playbook: status.yml

- name: Check against the emulators' own books
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read the ledger
      ansible.builtin.uri:
        url: "{{ lookup('ansible.builtin.env', 'GPUFLEET_SANDBOX_URL') }}/ledger"
      register: _demo_ledger
      failed_when: _demo_ledger.json != []

    - name: Print the verdict
      gpufleet.cloud.internal.report:
        lines: ["The clouds' own ledgers agree: {{ _demo_ledger.json | length }} machines are billing."]
