#!/bin/sh
# Records a Jetson's CSI camera with the overlay drawn on it, until Ctrl+C, and prints the records.
# Usage: jetson.sh OUT.mp4 [PROPERTY=VALUE]...
#
# The first nvvidconv lays the frames out so that the GPU reads them in place. For a network camera, put
# `rtspsrc location=URL ! rtph264depay ! h264parse ! nvv4l2decoder` in the place of nvarguscamerasrc. On a board
# with an encoder, `nvvidconv ! nvv4l2h264enc` can take that of x264enc.
set -eu
out=${1:?usage: jetson.sh OUT.mp4 [PROPERTY=VALUE]...}
shift

exec gst-launch-1.0 -q -e nvarguscamerasrc \
    ! nvvidconv bl-output=false ! 'video/x-raw(memory:NVMM),format=NV12' \
    ! tilewatch location=/dev/stdout "$@" \
    ! nvvidconv ! video/x-raw,format=I420 ! queue ! tilewatchoverlay \
    ! x264enc tune=zerolatency speed-preset=ultrafast ! h264parse ! mp4mux ! filesink location="$out"
