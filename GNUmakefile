# Every target installs the tools that it needs into .tools/. `tools-GROUP` installs one of the
# groups that scripts/install-tools pins.

TOOLS := $(CURDIR)/.tools

export PROTOC ?= $(TOOLS)/protoc/bin/protoc

.DEFAULT_GOAL := help
.PHONY: help toolchain build test lint docs sandbox demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

tools-%:
	@scripts/install-tools $*

toolchain:
	@scripts/check-toolchain
	@scripts/install-tools protoc

build: toolchain ## Build the provider and the sandbox into target/debug
	cargo build --workspace --locked

test: toolchain tools-cluster tools-tofu tools-terraform tools-terraform-1.5.7 ## Run all tests
	cargo test --workspace --locked --no-fail-fast

lint: toolchain tools-lint ## Check formatting, and run clippy and shellcheck
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- --deny warnings
	"$(TOOLS)/lint/bin/shellcheck" .ci/run scripts/*
