# FILTER narrows `make test`; REPO is a path or URL for `make demo` and `make dev`.
export FILTER REPO
TARGET := $(or $(CARGO_TARGET_DIR),target)

.PHONY: build demo dev test lint generate bench

build:
	cargo build --locked

demo: build
	@hack/demo $(TARGET)/debug/coppice "$$REPO"

dev: build
	@hack/demo --stay $(TARGET)/debug/coppice "$$REPO"

test:
	@hack/tools >/dev/null
	cargo test --locked --lib --test local -- --test-threads 4 $$FILTER

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run $$(grep -rl '^#!/usr/bin/env bash' hack)

generate: build
	$(TARGET)/debug/coppice crds --write crds

bench:
	cargo bench --locked --bench speed -- $$FILTER
