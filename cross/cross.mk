# The Debian packages. They are left in the target folder.
.PHONY: cross deb test-cross

target_dir = $(or $(CARGO_TARGET_DIR),target)

cross:
	@cross/setup
	cross/cargo build
	cross/package "$(target_dir)/aarch64-unknown-linux-gnu/release/tilewatch" arm64

deb: setup
	cargo build --locked --release
	cross/package "$(target_dir)/release/tilewatch" "$$(dpkg --print-architecture)"

test-cross: cross setup-test
	cross/check
