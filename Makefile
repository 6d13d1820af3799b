# FILTER narrows test, e2e and bench. REPO is a repository of your own for demo, dev and bench.
export FILTER REPO
TARGET := $(or $(CARGO_TARGET_DIR),target)

.PHONY: build demo dev test e2e lint generate bench

build:
	cargo build --locked

demo: build
	@hack/demo $(TARGET)/debug/coppice "$$REPO"

dev: build
	@hack/demo --stay $(TARGET)/debug/coppice "$$REPO"

test:
	@hack/tools >/dev/null && hack/tools s3 >/dev/null
	@test -x /usr/sbin/sshd && command -v git-lfs >/dev/null && command -v openssl >/dev/null \
	  || hack/debian-packages git-lfs openssh-client openssh-server openssl
	cargo test --locked --lib --test local -- --test-threads 4 $$FILTER

e2e:
	cargo test --locked --test e2e --no-run
	hack/e2e cargo test --locked --offline --test e2e -- --test-threads 3 $$FILTER

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run $$(grep -rl '^#!/usr/bin/env bash' hack)

generate: build
	hack/generate $(TARGET)/debug/coppice

# The measures on real Pods need what e2e needs, and FILTER=pods picks them alone.
bench:
	cargo bench --locked --bench speed -- $$FILTER
	@if [ "$$(id -u)" = 0 ] && [ "$${FILTER:-pods}" = pods ]; then hack/corpus go >/dev/null && IMAGE_PROFILE=image hack/e2e cargo bench --locked --offline --bench speed; fi
