# shellcheck shell=bash disable=SC2034
# The pinned versions and the folders of the aarch64 build. Sourced by the scripts that use them.

rust_version=1.94.0
zig_version=0.17.1
zigbuild_version=0.24.1
sysroot_suite=bookworm
# JetPack 4.6 has the oldest C library.
glibc_version=2.27
triple=aarch64-unknown-linux-gnu

repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
tools=$repository/.cross
sysroot=$tools/root
target_dir=$(realpath -m "${CARGO_TARGET_DIR:-$repository/target}")
aarch64_binary=$target_dir/$triple/release/tilewatch

# The newest version of the C library that any of these programs asks for.
newest_glibc() {
    readelf --version-info "$@" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -n 1
}

# Runs INSTALLER FOLDER ARGUMENT... unless the folder was made with these arguments.
once() {
    local folder=$2
    [[ $(cat "$folder/.made-with" 2>/dev/null) == "$*" ]] && return
    echo "Installing $folder" >&2
    rm -rf "$folder"
    "$@"
    echo "$*" >"$folder/.made-with"
}
