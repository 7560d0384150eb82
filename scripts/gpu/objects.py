#!/usr/bin/env python3
"""Checks object detection on the GPU: its tracks agree with the CPU's, files repeat, and 48 live cameras keep up.

It needs ORT_DYLIB_PATH to name a CUDA build of ONNX Runtime, and the kit's folder `objects`.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
TILEWATCH = KIT / "tilewatch"
FLAGS = ["--objects", "person,vehicle", "--model", str(KIT / "objects/yolox_nano.onnx")]
LEAST_AGREEMENT = 0.99
# Of the picture's side.
TOLERANCE = 0.002
CAMERAS = 48
WARM_UP, MEASURED = 15, 25
PORT = 18790

Frames = dict[tuple[str, int], list[dict[str, Any]]]


def show(met: bool, text: str) -> bool:
    print("met   " if met else "MISSED", text, flush=True)
    return met


def tracks(backend: str, clips: list[Path]) -> Frames:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        # The kit's software decoder, OpenH264, gives other pixels than NVDEC, so both sides use it.
        config.writelines(f'[[camera]]\nsource = {json.dumps(str(clip))}\ndecoder = "software"\n' for clip in clips)
        config.flush()
        command = [str(word) for word in (TILEWATCH, "run", config.name, *FLAGS, "--tracks", "--backend", backend)]
        run = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    provider = "the CPU" if backend == "cpu" else "(CUDA|TensorRT)"
    if run.returncode != 0 or not re.search(f"the detector runs on {provider}", run.stderr):
        sys.exit(run.stderr)
    records = map(json.loads, run.stdout.splitlines())
    return {(it["camera"], it["frame"]): it["objects"] for it in records if it["type"] == "tracks"}


def agree() -> bool:
    clips = sorted((KIT / "objects").glob("*.mp4"))
    cpu, cuda = tracks("cpu", clips), tracks("cuda", clips)
    theirs = {(frame, it["track"], it["label"]): it["box"] for frame, all_of in cpu.items() for it in all_of}
    ours = {(frame, it["track"], it["label"]): it["box"] for frame, all_of in cuda.items() for it in all_of}
    errors = [max(abs(a - b) for a, b in zip(ours[key], theirs[key], strict=True)) for key in ours.keys() & theirs]
    same, total = sum(error <= TOLERANCE for error in errors), len(ours.keys() | theirs)
    text = f"{same} of {total} boxes agree with the CPU's, the worst within {max(errors):.6f}"
    alone = tracks("cuda", clips[:1])
    repeats = all(cuda[frame] == objects for frame, objects in alone.items())
    return show(same >= LEAST_AGREEMENT * total, text) & show(
        repeats, "a file gives the same tracks alone as among others"
    )


def counters() -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    with urllib.request.urlopen(f"http://127.0.0.1:{PORT}/metrics") as answer:
        for name, value in re.findall(r"^tilewatch_(\w+)\{.*\} (\S+)$", answer.read().decode(), re.MULTILINE):
            found.setdefault(name, []).append(float(value))
    return found


def keep_up(clip: Path) -> bool:
    command = [str(word) for word in (TILEWATCH, "run", *[clip] * CAMERAS, *FLAGS, "--live", "--http", PORT)]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as node:
        try:
            time.sleep(WARM_UP)
            before = counters()
            time.sleep(MEASURED)
            after = counters()
        finally:
            node.send_signal(signal.SIGTERM)
    names = ("frames", "dropped_frames", "looks", "skipped_looks", "inferences")
    frames, dropped, looks, skipped, inferences = (
        [b - a for a, b in zip(before[f"{name}_total"], after[f"{name}_total"], strict=True)] for name in names
    )
    each = CAMERAS * MEASURED
    text = (
        f"{CAMERAS} live of {clip.name}: {sum(frames) / each:.1f} frames, {sum(looks) / each:.2f} looks and "
        f"{sum(inferences) / each:.1f} inferences a second each; {sum(dropped):.0f} frames dropped and "
        f"{sum(skipped):.0f} looks skipped, after {sum(before['dropped_frames_total']):.0f} and "
        f"{sum(before['skipped_looks_total']):.0f} at the start"
    )
    return show(sum(dropped) + sum(skipped) == 0 and sum(looks) / each >= 4.9, text)


def as_1080p(clip: Path, folder: Path) -> Path:
    target = folder / clip.name
    line = (
        "qtdemux ! h264parse ! nvh264dec ! videoconvert ! videoscale add-borders=false ! videorate "
        "! video/x-raw,format=I420,width=1920,height=1080,framerate=30/1,pixel-aspect-ratio=1/1 "
        "! x264enc speed-preset=veryfast bitrate=3000 bframes=0 key-int-max=60 ! mp4mux ! filesink"
    )
    command = ["gst-launch-1.0", "-q", "filesrc", f"location={clip}", "!", *line.split(), f"location={target}"]
    subprocess.run(command, check=True, timeout=120)
    return target


def main() -> None:
    if "ORT_DYLIB_PATH" not in os.environ or not (KIT / "objects").is_dir():
        print("skipped: it needs ORT_DYLIB_PATH, and a kit that was packed with TILEWATCH_OBJECTS")
        return
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "doctor.toml"
        config.write_text(f"[objects]\nmodel = {json.dumps(FLAGS[-1])}\n")
        report = subprocess.run([TILEWATCH, "doctor", config], capture_output=True, text=True, check=False).stdout
        print(*(line for line in report.splitlines() if " detector " in line), sep="\n", flush=True)
        results = [agree()]
        results += [keep_up(as_1080p(KIT / "objects" / name, Path(folder))) for name in ("highway.mp4", "campus.mp4")]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
