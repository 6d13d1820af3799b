# FILTER narrows test, e2e and bench. REPO is a repository of your own for demo, dev and bench.
export FILTER REPO
TARGET := $(or $(CARGO_TARGET_DIR),target)

.PHONY: build demo dev tools test e2e faults soak daytona-live lint generate bench

build:
	cargo build --locked

demo: build
	@hack/demo $(TARGET)/debug/coppice "$$REPO"

dev: build
	@hack/demo --stay $(TARGET)/debug/coppice "$$REPO"

tools:
	@for set in api s3 daytona; do hack/tools $$set >/dev/null || exit; done

test: tools
	@test -x /usr/sbin/sshd && command -v git-lfs >/dev/null && command -v openssl >/dev/null \
	  || hack/debian-packages git-lfs openssh-client openssh-server openssl
	cargo test --locked --lib --test local -- --test-threads 4 $$FILTER

e2e:
	cargo test --locked --test e2e --no-run
	hack/e2e cargo test --locked --offline --test e2e -- --test-threads 3 $$FILTER

# Every fault at every point, where `test` picks a few. FILTER picks scenarios.
faults:
	COPPICE_FAULTS=$$FILTER cargo test --locked --test local -- --nocapture --quiet fuzzing::no_input transitions::
	@COPPICE_FAULTS=$$FILTER cargo test --locked --test local -- --nocapture --quiet faults:: >$(TARGET)/faults.log; \
	  status=$$?; grep -o 'faults: [0-9].*' $(TARGET)/faults.log; exit $$status

soak:
	cargo test --locked --test e2e --no-run
	hack/e2e cargo test --locked --offline --test e2e -- --ignored --nocapture soak::

# Runs the provider suite against the live service, with DAYTONA_API_KEY, DAYTONA_REGION and DAYTONA_IMAGE. It costs money.
daytona-live:
	LIBZ_SYS_STATIC=1 cargo rustc --locked --profile image --bin coppice -- -C target-feature=+crt-static
	COPPICE_STATIC=$(abspath $(TARGET))/image/coppice cargo test --locked --test local -- --ignored --exact daytona::live

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run $$(grep -rl '^#!/usr/bin/env bash' hack examples)

generate: build
	hack/generate $(TARGET)/debug/coppice

# The measures on real Pods need what e2e needs, and FILTER=pods picks them alone.
bench: tools
	hack/debian-packages curl zstd
	cargo bench --locked --bench speed -- $$FILTER
	@if [ "$$(id -u)" = 0 ] && [ "$${FILTER:-pods}" = pods ]; then hack/corpus go >/dev/null && IMAGE_PROFILE=image hack/e2e cargo bench --locked --offline --bench speed; fi
