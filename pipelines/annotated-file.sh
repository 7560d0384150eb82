#!/bin/sh
# Copies a video with the overlay drawn on it, and prints the records.
# Usage: annotated-file.sh VIDEO OUT.mp4 [PROPERTY=VALUE]...      such as config=yard.toml camera=gate
set -eu
video=${1:?usage: annotated-file.sh VIDEO OUT.mp4 [PROPERTY=VALUE]...} out=${2:?name the MP4 file to write}
shift 2
if [ ! -r "$video" ]; then
    echo "$video cannot be read" >&2
    exit 2
fi
if [ "$(stat -Lc %d:%i "$video")" = "$(stat -Lc %d:%i "$out" 2>/dev/null)" ]; then
    echo "$out is the video itself; choose another name" >&2
    exit 2
fi

exec gst-launch-1.0 -q -e filesrc location="$video" ! decodebin \
    ! tilewatch location=/dev/stdout "$@" \
    ! videoconvert ! video/x-raw,format=I420 ! videoflip video-direction=auto ! tilewatchoverlay \
    ! videoscale ! 'video/x-raw,width=[2,16384,2],height=[2,16384,2]' \
    ! x264enc pass=qual speed-preset=veryfast ! h264parse ! mp4mux ! filesink location="$out"
