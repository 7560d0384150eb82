# The Debian packages, which are left in the target folder, and the container image.
.PHONY: cross deb image check-cross test-cross

target_dir = $(or $(CARGO_TARGET_DIR),target)

cross:
	@cross/setup
	cross/cargo build
	cross/package "$(target_dir)/aarch64-unknown-linux-gnu/release/tilewatch" arm64

deb: setup
	cargo build --locked --release
	cross/package "$(target_dir)/release/tilewatch" "$$(dpkg --print-architecture)"

image: deb
	buildah build --file cross/Containerfile --tag "tilewatch:$$("$(target_dir)/release/tilewatch" --version | cut -d " " -f 2)" "$(target_dir)"

# Types only, so the C of the dependencies need not be optimised.
check-cross:
	@cross/setup
	CARGO_PROFILE_RELEASE_OPT_LEVEL=0 cross/cargo check

test-cross: cross setup-test
	cross/check
