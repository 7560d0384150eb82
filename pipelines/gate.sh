#!/bin/sh
# Runs a detector only while an event is open, and prints the messages of both. Here it reads barcodes:
# put nvinfer, gvadetect or your own element in the place of zbar.
# Usage: gate.sh VIDEO [PROPERTY=VALUE]...
set -eu
video=${1:?usage: gate.sh VIDEO [PROPERTY=VALUE]...}
shift

gst-launch-1.0 -m filesrc location="$video" ! decodebin \
    ! tilewatch gate=true "$@" \
    ! videoconvert ! zbar name=detector ! fakesink |
    grep -F '(element)'
