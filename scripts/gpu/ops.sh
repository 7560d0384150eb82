#!/usr/bin/env bash
# Checks and times the operations on a GPU host that has the CUDA toolkit and PyTorch, but no cargo.
# Runs in the kit that scripts/gpu/pack makes, beside tilewatch, bench-ops and torch_baseline.py.
set -uo pipefail
cd "$(dirname "$0")" || exit

export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${CUDA_HOME:-/usr/local/cuda}/lib64
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
failed=()

# Notes a failure unless the selftest in log NAME passed with nothing skipped.
selftest() {
    local name=$1
    shift
    if ! "$@" --backend cuda >"$logs/$name" 2>&1 || ! grep -q ' 0 failed, 0 skipped$' "$logs/$name"; then
        touch "$logs/$name.failed"
    fi
}

selftests() {
    selftest selftest ./tilewatch selftest
    # The sanitizers are for our kernels, so NVIDIA's decoder plugin stays out of their runs.
    mkdir "$logs/plugins"
    find "${GST_PLUGIN_SYSTEM_PATH:-/usr/lib/x86_64-linux-gnu/gstreamer-1.0}" -name '*.so' ! -name libgstnvcodec.so \
        -exec ln -s -t "$logs/plugins" {} +
    local -x GST_PLUGIN_SYSTEM_PATH=$logs/plugins GST_REGISTRY=$logs/registry.bin
    gst-inspect-1.0 jpegdec >/dev/null
    for tool in memcheck racecheck; do
        selftest $tool compute-sanitizer --tool $tool --error-exitcode 9 ./tilewatch selftest --quick &
    done
    wait
}

# PyTorch compiles during the selftests, and is timed when they have ended.
torch=$(selftests | python3 torch_baseline.py) || failed+=(torch.compile)

cat "$logs/selftest"
for name in memcheck racecheck; do
    echo "== $name of selftest --quick"
    grep -v '^ok ' "$logs/$name" | head -n 40
done
for name in selftest memcheck racecheck; do
    [[ ! -e $logs/$name.failed ]] || failed+=("$name")
done

echo "== beside NPP and torch.compile"
./bench-ops gpu ${torch:+"$torch"} || failed+=(bench-ops)

((${#failed[@]} == 0)) || { echo "failed: ${failed[*]}"; exit 1; }
