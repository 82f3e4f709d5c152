# Every target installs the tools that it needs into .tools/. `tools-GROUP` installs one of the
# groups that scripts/install-tools pins.

TOOLS := $(CURDIR)/.tools
WITNESSES := acceptance-tests/witnesses
WITNESS_TOOLS := $(patsubst $(WITNESSES)/%.txt,tools-witness-%,$(wildcard $(WITNESSES)/*.txt))
TEST_TOOLS := cluster tofu terraform terraform-1.5.7 helm-provider oci-provider peer zip unzip
RUN_TOOL := cargo run --quiet --locked --bin gpufleet-tools --

# Tests spend much of their time waiting for a controller, so more of them than cores can run at once.
TEST_THREADS ?= 4

SEEDS ?= 1-300

# The release that the benchmark compares with. It is built once, unless PREVIOUS names an executable.
PREVIOUS_COMMIT := d5d1d723ca3a5f4f13d910a6ef29115852cb947c
PREVIOUS_SOURCE := target/released/0.1.0
PREVIOUS ?= $(PREVIOUS_SOURCE)/target/release/terraform-provider-gpufleet

export PROTOC ?= $(TOOLS)/protoc/bin/protoc

.DEFAULT_GOAL := help
.PHONY: help toolchain build test lint docs dist freeze sandbox demo stack fit conformance soak fuzz bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

tools-%:
	@scripts/install-tools $*

toolchain:
	@scripts/check-toolchain
	@scripts/install-tools protoc

build: toolchain ## Build the provider and the sandbox into target/debug
	cargo build --workspace --locked

test: toolchain $(TEST_TOOLS:%=tools-%) $(WITNESS_TOOLS) ## Run all tests
	@scripts/find-chromium --install >/dev/null
	cargo test --workspace --locked --no-fail-fast -- --test-threads $(TEST_THREADS)

lint: toolchain tools-lint tools-lint-python ## Check formatting, and run the linters
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- --deny warnings
	"$(TOOLS)/lint/bin/shellcheck" $(addprefix acceptance-tests/suite/tests/modules/fixtures/,oci node-program) examples/stacks/oke-llm/infrastructure/join.sh.tftpl
	"$(TOOLS)/lint/bin/shellcheck" .ci/run scripts/*
	"$(TOOLS)/lint/bin/actionlint" -shellcheck "$(TOOLS)/lint/bin/shellcheck" .github/workflows/*.yml examples/drift-detection/github-actions.yml
	"$(TOOLS)/lint-python/bin/ruff" format --check $(WITNESSES)
	"$(TOOLS)/lint-python/bin/ruff" check $(WITNESSES)
	"$(TOOLS)/lint-python/bin/mypy" --strict --ignore-missing-imports --cache-dir target/mypy $(WITNESSES)

docs: build tools-terraform ## Generate schemas/ and the registry pages from the code and examples/
	@$(RUN_TOOL) docs

dist: toolchain tools-zip ## Build the registry's zip, manifest and checksums into dist/, for this machine or for TARGET
	PATH="$(TOOLS)/zip/bin:$$PATH" scripts/dist all $(TARGET)

freeze: build tools-cluster tools-terraform ## Store this version's schema and states, which later versions must honour; options go in ARGS
	@$(RUN_TOOL) freeze $(ARGS)

sandbox: build tools-cluster tools-tofu ## Run a local GPU cluster to try things on, until Ctrl-C
	@$(RUN_TOOL) sandbox

demo: build tools-cluster tools-tofu ## Apply the quick start to a sandbox, then catch and repair drift
	@$(RUN_TOOL) sandbox -- scripts/demo

stack: tools-zip tools-terraform-1.5.7 ## Zip the OKE stack for OCI Resource Manager into dist/; provider zips to bundle go in BUNDLE
	@scripts/stack dist/gpufleet-oke-llm-stack.zip $(BUNDLE)

# What the tests of examples/ need besides.

fit: toolchain tools-cluster tools-tofu ## Compare the fit check with kube-scheduler on 200 random fleets
	GPUFLEET_FLEETS=200 cargo test --workspace --locked --test kubernetes function::fit -- --nocapture

conformance: build tools-cluster tools-tofu tools-terraform tools-terraform-1.5.7 ## Test against the real Kueue, Volcano, KAI and LeaderWorkerSet in FOLDER
	scripts/conformance "$(FOLDER)"

soak: toolchain tools-cluster tools-tofu tools-terraform tools-terraform-1.5.7 ## Run the model-based test of faults and kills on the seeds in SEEDS
	GPUFLEET_SEEDS=$(SEEDS) cargo test --workspace --locked --test soak -- --nocapture

# The same tests that `make test` runs on 256 cases from a fixed seed.
fuzz: export PROPTEST_CASES ?= 100000
fuzz: export PROPTEST_RNG_SEED ?= $(shell date +%s)
fuzz: toolchain ## Give the parsers random and damaged input; set PROPTEST_CASES for a longer run
	@echo "PROPTEST_CASES=$$PROPTEST_CASES PROPTEST_RNG_SEED=$$PROPTEST_RNG_SEED" && \
	  cargo test --workspace --locked --no-fail-fast --lib --bins fuzz::

bench: build $(PREVIOUS) tools-cluster tools-tofu tools-peer ## Measure a release build beside hashicorp/kubernetes and 0.1.0; options go in ARGS
	cargo build --release --locked --package terraform-provider-gpufleet
	@GPUFLEET_PROVIDER=target/release/terraform-provider-gpufleet $(RUN_TOOL) bench --previous "$(PREVIOUS)" $(ARGS)

$(PREVIOUS_SOURCE)/target/release/terraform-provider-gpufleet: | toolchain
	@git cat-file -e $(PREVIOUS_COMMIT) || \
	  { echo "This clone lacks the commit of 0.1.0. Fetch the whole history, or pass PREVIOUS=PATH to a release build of it."; exit 1; }
	mkdir -p $(PREVIOUS_SOURCE)
	git archive $(PREVIOUS_COMMIT) | tar -x -C $(PREVIOUS_SOURCE)
	cd $(PREVIOUS_SOURCE) && cargo build --release --locked --target-dir target --package terraform-provider-gpufleet
