PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)

BIN := "$(VENV)/bin"
PIP := $(BIN)/python -m pip install --quiet --quiet --disable-pip-version-check --constraint constraints.txt
SANDBOX := $(BIN)/python extensions/sandbox
NODES ?= auto

PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup
LONG_PARTS := unit molecule images full other

.PHONY: demo sandbox test test-long quick lint pytest molecule docs bench system-packages test-packages image

# The cheapest offer gets 16 GPUs, so that it runs out after two of the three nodes.
demo: .venv/.demo system-packages
	@echo "Starting the sandbox and Ansible"
	@ANSIBLE_STDOUT_CALLBACK=gpufleet.cloud.brief $(SANDBOX) run --nodes $(NODES) --clouds fluidstack,hyperbolic \
		--stock fluidstack/CANADA/H100_SXM5_80GB=16 -- ansible-playbook gpufleet.cloud.demo

# Without its start-up files, which could put real credentials back.
sandbox: .venv/.runtime system-packages
	@PS1='sandbox$$ ' $(SANDBOX) run --nodes $(NODES) -- bash --noprofile --norc

# The images are built while the tools are installed and the linters run.
test: .venv/.runtime
	@$(MAKE) --no-print-directory --jobs 2 --output-sync=target lint image
	@$(MAKE) --no-print-directory pytest

quick: .venv/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pytest --numprocesses auto -m "not long" tests/unit

lint: .venv/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --package ansible_collections.gpufleet.cloud.plugins --package gpufleet_sandbox --package benchmarks --package scripts
	PYTHONPATH=collections:extensions/sandbox $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/ansible-lint --offline

pytest: .venv/.development image test-packages
	$(PYTEST) -m "not long"

# Each part can be run alone, as in `make test-long-unit`.
test-long: $(addprefix test-long-,$(LONG_PARTS))

LONG_unit := tests/unit
LONG_molecule := tests/integration/full/test_molecule.py
LONG_images := tests/integration/full/test_node_images.py
LONG_full := tests/integration/full --ignore $(LONG_molecule) --ignore $(LONG_images)
LONG_other := tests/integration --ignore tests/integration/full

test-long-%: .venv/.development image test-packages
	$(PYTEST) -m long $(LONG_$*)

molecule: .venv/.development image
	$(BIN)/pytest tests/integration/full/test_molecule.py

docs: .venv/.runtime
	PYTHONPATH=collections $(BIN)/python scripts/capability_tables.py
	PYTHONPATH=collections $(BIN)/python scripts/variable_reference.py

bench: .venv/.runtime image
	@PYTHON="$(PYTHON)" scripts/system-packages.sh bench
	PYTHONPATH=extensions/sandbox $(BIN)/python -m benchmarks $(CASES)

image: .venv/.runtime system-packages
	@$(SANDBOX) prepare --with-torch || { echo "SKIPPED: the tests on full nodes."; [ "$$CI" != true ]; }

system-packages:
	@PYTHON="$(PYTHON)" scripts/system-packages.sh

test-packages: image
	@PYTHON="$(PYTHON)" scripts/system-packages.sh tests

# The demo's two clouds need requests alone.
.venv/.demo: extensions/sandbox/requirements.txt constraints.txt | system-packages
	@echo "Installing ansible-core and the sandbox's packages in .venv, once"
	@$(PYTHON) -m venv .venv
	@$(PIP) ansible-core requests --requirement extensions/sandbox/requirements.txt
	@touch $@

.venv/.runtime: .venv/.demo requirements.txt
	@echo "Installing the packages of all clouds"
	@$(PIP) --requirement requirements.txt
	@touch $@

.venv/.development: .venv/.runtime requirements-dev.txt
	@echo "Installing the development tools"
	@$(PIP) --requirement requirements-dev.txt
	@touch $@
