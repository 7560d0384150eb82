#!/bin/sh
# Copies a video with the overlay drawn on it, and prints the records.
# Usage: annotated-file.sh VIDEO OUT.mp4 [PROPERTY=VALUE]...      such as config=yard.toml camera=gate
set -eu
video=${1:?usage: annotated-file.sh VIDEO OUT.mp4 [PROPERTY=VALUE]...} out=${2:?name the MP4 file to write}
shift 2
if [ "$(realpath "$video")" = "$(realpath "$out")" ]; then
    echo "$out is the video itself; choose another name" >&2
    exit 2
fi

exec gst-launch-1.0 -q -e filesrc location="$video" ! decodebin \
    ! tilewatch location=/dev/stdout "$@" \
    ! videoconvert ! video/x-raw,format=I420 ! videoflip video-direction=auto ! tilewatchoverlay \
    ! x264enc pass=qual speed-preset=veryfast ! h264parse ! mp4mux ! filesink location="$out"
