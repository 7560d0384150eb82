# shellcheck shell=bash
# What the checks of builds and packages share: a scratch folder, a tally, and the main job.

# shellcheck source=cross/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
cd "$repository" || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
passed=0 failed=0

# Runs COMMAND... as the check called NAME. Its output is shown if it fails.
check() {
    local name=$1 status
    shift
    # Outside a condition, since `set -e` has no effect inside one.
    set +e
    (set -e; "$@") >"$work/output" 2>&1
    status=$?
    set -e
    if ((status == 0)); then
        echo "ok      $name"
        passed=$((passed + 1))
    else
        echo "FAILED  $name"
        sed 's/^/        /' "$work/output"
        failed=$((failed + 1))
    fi
}

tally() {
    echo "$passed passed, $failed failed"
    ((failed == 0))
}

fail() {
    echo "$*" >&2
    return 1
}

eventually() {
    local deadline=$((SECONDS + 120))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || fail "never: $*" || return
        sleep 0.5
    done
}

# Prints the records that PROGRAM... makes of the scene, from a folder outside the repository.
main_job() (
    cd "$work/scene"
    timeout 600 "$@" run scene.toml --backend cpu --tiles | sort
)

# Makes the scene, and its records by this machine's own build. Nothing in it is compressed, so
# every GStreamer decodes the same pixels. The odd sizes give padded rows and clamped tiles.
prepare_main_job() {
    mkdir "$work/scene"
    cp cross/scene.toml "$work/scene"
    local picture='testsrc2=size=328x242:rate=10:duration=6,hue=H=t'
    ffmpeg -nostdin -v error -f lavfi -i "$picture" -pix_fmt yuv420p -c:v rawvideo "$work/scene/colour.mkv"
    mkdir "$work/scene/thermal"
    ffmpeg -nostdin -v error -f lavfi -i "$picture,scale=321:241" -frames:v 12 -pix_fmt gray16be "$work/scene/thermal/%02d.png"
    chmod -R a+rX "$work"
    cargo build --locked --quiet
    main_job "$target_dir/debug/tilewatch" >"$work/expected"
    local kind
    for kind in motion range level; do
        grep '"type":"event"' "$work/expected" | grep -q "\"kind\":\"$kind\"" || fail "the scene raises no $kind event"
    done
}

gives_the_same_records() {
    main_job "$@" >"$work/records"
    diff "$work/expected" "$work/records" | cut -c 1-300 | sed -n 1,10p
}

# The same for the element, in the gst-launch-1.0 that LAUNCH... runs. It takes the scene's video.
element_gives_the_same_records() {
    (cd "$work/scene" && timeout 600 "$@" -q filesrc location=colour.mkv ! matroskademux \
        ! tilewatch config=scene.toml camera=colour location=/dev/stdout ! tilewatchoverlay ! fakesink) |
        sed 's/"backend":"cuda"/"backend":"cpu"/' | sort >"$work/records"
    grep '"camera":"colour"' "$work/expected" | grep -v '"type":"tiles"' | diff - "$work/records"
}
