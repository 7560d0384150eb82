#!/usr/bin/env python3
"""Measures the CPU time that the element adds to decoding, beside OpenCV's `motioncells`.

Usage: benches/motioncells.py libgsttilewatch.so CLIP
CLIP is what benches/make-clip makes. It needs gstreamer1.0-opencv. A missed target is shown, and is no failure.
"""

import os
import statistics
import sys

from cpu import cost_to_end, show

ROUNDS = 5
STEPS = ["identity", "tilewatch", "videoconvert ! motioncells", "tilewatch ! tilewatchoverlay"]


def main(plugin: str, clip: str) -> None:
    # The GPU would take work away from the element, and not from its peer.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    start = ["gst-launch-1.0", "-q", f"--gst-plugin-load={os.path.abspath(plugin)}", "filesrc", f"location={clip}"]
    lines = [[*start, *f"! decodebin ! {step} ! fakesink".split()] for step in STEPS]
    rounds = [[cost_to_end(line).seconds for line in lines] for _ in range(ROUNDS)]
    decoding = statistics.median(each[0] for each in rounds)
    ours, theirs, drawn = (statistics.median(each[step] - each[0] for each in rounds) for step in (1, 2, 3))
    show(
        ours <= theirs / 5,
        f"decoding takes {decoding:.2f} s; tilewatch adds {ours:.2f} s, {ours / theirs:.0%} of the {theirs:.2f} s "
        f"of motioncells, and with the overlay {drawn:.2f} s",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
