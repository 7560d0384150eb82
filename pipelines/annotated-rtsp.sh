#!/bin/sh
# Publishes a camera with the overlay drawn on it, and prints the records. Start `mediamtx` first, and
# then watch the second URL in any player. It needs gstreamer1.0-rtsp.
# Usage: annotated-rtsp.sh rtsp://CAMERA/stream1 rtsp://127.0.0.1:8554/annotated [PROPERTY=VALUE]...
set -eu
camera=${1:?usage: annotated-rtsp.sh CAMERA_URL SERVER_URL [PROPERTY=VALUE]...} server=${2:?name the URL to publish at}
shift 2

exec gst-launch-1.0 -q rtspsrc location="$camera" protocols=tcp latency=200 ! application/x-rtp,media=video ! decodebin \
    ! tilewatch location=/dev/stdout "$@" ! queue leaky=downstream \
    ! videoconvert ! video/x-raw,format=I420 ! tilewatchoverlay \
    ! x264enc tune=zerolatency speed-preset=veryfast key-int-max=30 ! h264parse config-interval=-1 \
    ! rtspclientsink location="$server" protocols=tcp
