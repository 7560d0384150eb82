.PHONY: demo test test-all lint ptx setup setup-test setup-lint

demo: setup
	cargo run --locked --release -- run pipelines/demo.toml

# Most tests wait for a camera or a broker, so more run at once than there are cores.
test: setup-test
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-$$(($$(nproc) + 2))} cargo test --locked --no-fail-fast

# The long checks. They go on after a failure, and name those that failed at the end.
test-all: test
	@failed=; for check in $$(find tests/long -maxdepth 1 -type f -executable | sort); do \
		echo "== $$check"; $$check || failed="$$failed $$check"; \
	done; test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

lint: setup-lint
	scripts/lint

ptx:
	scripts/make-ptx

setup:
	@scripts/setup --run

setup-test:
	@scripts/setup --test
	@scripts/setup-browser
	@scripts/setup-broker
	@scripts/fetch-runtime >/dev/null

setup-lint:
	@scripts/setup --run python3-venv python3-pip shellcheck cppcheck

-include cross/cross.mk
