#!/usr/bin/env python3
"""Checks that `on_change` behind NVDEC gives the events of full decoding, and measures it beside bare decoding."""

import json
import sys
import time

from speed import KIT, output, show

CLIP = KIT / "quiet.mp4"
FRAMES = 3600
FILES = 48


def events(decode: str) -> list[tuple[str, float]]:
    lines = output(KIT / "tilewatch", "run", "--backend=cuda", f"--decode={decode}", CLIP).splitlines()
    *records, summary = map(json.loads, lines)
    found = [(record["state"], record["pts"]) for record in records if record["type"] == "event"]
    print(f"{decode}: {summary['frames']} frames, {found}", flush=True)
    return found


def main() -> None:
    wanted, found = events("all"), events("on_change")
    if (
        not wanted
        or len(found) != len(wanted)
        or any(abs(a[1] - b[1]) > 0.5 for a, b in zip(wanted, found, strict=True))
    ):
        sys.exit("the events differ")
    started = time.monotonic()
    output(KIT / "tilewatch", "run", "--backend=cuda", "--decode=on_change", *[CLIP] * FILES)
    ours = FILES * FRAMES / (time.monotonic() - started)
    words = output(KIT / "nvdec_ingest", CLIP, FILES // 3, "device", "nvh264dec").split()
    theirs = float(words[words.index("fps") - 1])
    show(
        ours >= 2.5 * theirs,
        f"on_change: {ours:.0f} frames/s from start to exit, {ours / theirs:.2f} times {theirs:.0f}",
    )


if __name__ == "__main__":
    main()
