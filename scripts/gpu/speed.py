#!/usr/bin/env python3
"""Measures the engine on the GPU, each figure beside its baseline. A missed target is shown, and is no failure."""

import json
import subprocess
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
CLIP = KIT / "1080p.mp4"


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, timeout=240)


def bench(cameras: int, *flags: str) -> Any:
    line = output(KIT / "tilewatch", "bench", "--backend", "cuda", "--json", f"--cameras={cameras}", *flags, CLIP)
    print(line.strip())
    report = json.loads(line)
    if report["video"]["decoder"] != "nvdec":
        raise SystemExit("the hardware decoder was not used")
    return report


def show(met: bool, text: str) -> None:
    print("met   " if met else "MISSED", text, flush=True)


def against_ingest(cameras: int, whole: dict[str, float]) -> None:
    words = output(KIT / "nvdec_ingest", CLIP, cameras, "device", "nvh264dec").split()
    their_rate, their_cpu = float(words[words.index("fps") - 1]), float(words[words.index("us") - 1])
    rate, cpu = whole["frames_per_second"], whole["cpu_us_per_frame"]
    show(rate >= 0.9 * their_rate, f"{cameras} files: {rate:.0f} frames/s, {rate / their_rate:.0%} of {their_rate:.0f}")
    show(cpu <= 1.5 * their_cpu, f"{cameras} files: {cpu:.0f} us of CPU, {cpu / their_cpu:.2f} times {their_cpu:.0f}")


def main() -> None:
    reports = {}
    for cameras in (16, 48):
        reports[cameras] = bench(cameras)
        against_ingest(cameras, reports[cameras]["whole"])
    live = reports[48]["live"]
    met = live["dropped"] == 0 and live["delay_p99_ms"] <= 5
    show(
        met, f"48 live: {live['dropped']} dropped after start-up, {live['delay_p99_ms']:.2f} ms at the 99th percentile"
    )

    report = bench(64, "--analysis-only")
    _, pinned, device = report["analysis"]
    share = pinned["frames_per_second"] * report["copies"]["upload_us"] / 1e6
    show(share >= 0.85, f"pinned frames: {share:.0%} of the bare upload rate")
    show(pinned["overlap"] > 0, f"uploads run during {pinned['overlap']:.0%} of the kernels' time")
    ours, theirs = 1e6 / device["frames_per_second"], float(output(KIT / "npp_resize"))
    show(2 * ours <= theirs, f"frames on the device: {ours:.2f} us each, and NPP's area resize {theirs:.2f} us")


if __name__ == "__main__":
    main()
