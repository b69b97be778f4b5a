# Every cargo command selects the whole workspace, so that features unify the
# same way and the targets share what is compiled.
WORKSPACE := --workspace --locked

SHELL_SCRIPTS = $(shell grep -rlIE '^\#!.*[/ ](ba|da)?sh$$' .ci broker/fuzz e2e)

# Only a KUBECONFIG on make's command line counts: one that happens to be in the
# environment may name a cluster that matters.
E2E := e2e/run $(if $(filter command line,$(origin KUBECONFIG)),--kubeconfig '$(KUBECONFIG)')

# The flag would rebuild everything else, so the simulator has a target directory of its own.
SIM := RUSTFLAGS='--cfg tokio_unstable' cargo run --locked -p klamm-sim --profile sim --target-dir target/sim --

.DEFAULT_GOAL := help
.PHONY: help demo demo-down build lint test sim sim-test fuzz e2e e2e-full bench bench-faults bench-moves bench-operator crds
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

demo: ## Run Klamm, built from source, on a local three-zone Kubernetes cluster
	@e2e/demo

demo-down: ## Remove that cluster and its data
	@e2e/cluster down

build: ## Compile the programs and the tests, unoptimized
	cargo build $(WORKSPACE) --bins --tests

lint: ## Check the Rust, shell, Python, Helm chart and workflow files
	cargo fmt --all --check
	e2e/tool shellcheck --check-sourced $(SHELL_SCRIPTS)
	e2e/tool ruff check
	e2e/tool ruff format --check
	e2e/tool helm lint --strict charts/klamm
	e2e/tool actionlint
	cargo clippy $(WORKSPACE) --all-targets -- -D warnings
	cargo clippy $(WORKSPACE) --test kubernetes -- -D warnings

test: ## Run every test that needs no Kubernetes, with real Kafka clients too
	e2e/local/install-clients
	@$(MAKE) --no-print-directory build
	cargo test $(WORKSPACE) --no-fail-fast
	@$(MAKE) --no-print-directory sim-test

sim: ## Simulate clusters under faults; SEEDS=n of them, starting FROM=n, with LOG=info for logs
	$(SIM) run $(FROM:%=--from %) $(SEEDS:%=--seeds %) $(LOG:%=--log '%')

sim-test: ## Simulate the fixed seeds, and check that a seed repeats its run
	$(SIM) test

fuzz: ## Fuzz the readers of outside input; TARGETS=names picks some, DURATION=seconds for each
	$(DURATION:%=DURATION=%) broker/fuzz/run $(TARGETS)

e2e: ## Run the core Kubernetes tests; TESTS=name picks some, KUBECONFIG=file another cluster
	$(E2E) --skip bench:: --skip extended:: $(TESTS)

e2e-full: ## Run all the Kubernetes tests
	$(E2E) --skip bench:: $(TESTS)

bench: ## Measure speed, cost and scale, beside Kafka if KAFKA_HOME is set; ARGS="large latency" picks some
	e2e/bench/speed $(ARGS)

bench-faults: ## Measure how long faults hold writes up; ARGS="kill --rounds 1" picks some
	e2e/bench/faults $(ARGS)

bench-moves: ## Measure moves of partitions and their throttle; ARGS="throttle --rates 4" picks some
	e2e/bench/moves $(ARGS)

bench-operator: ## Measure a roll, and the operator with 1,000 topics, on Kubernetes; TESTS=roll picks one
	$(E2E) --release --nocapture --test-threads 1 bench::$(TESTS)

crds: ## Regenerate the CRD files from the Rust types
	cargo run --locked -p klamm-crds
