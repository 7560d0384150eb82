.PHONY: demo test test-all lint ptx setup setup-test

demo: setup
	cargo run --locked --release -- run pipelines/demo.toml

test: setup-test
	cargo test --locked --no-fail-fast

# The long checks. They go on after a failure, and name those that failed at the end.
test-all: test
	@failed=; for check in $$(find tests/long -maxdepth 1 -type f -executable | sort); do \
		echo "== $$check"; $$check || failed="$$failed $$check"; \
	done; test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

lint:
	scripts/lint

ptx:
	scripts/make-ptx

setup:
	@scripts/setup --run

setup-test:
	@scripts/setup --test
	@scripts/setup-browser
	@scripts/setup-broker

-include cross/cross.mk
