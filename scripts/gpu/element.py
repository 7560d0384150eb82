#!/usr/bin/env python3
"""Checks the elements behind NVDEC, and measures 16 of them against bare decoding.

The kit has the plugin and the clip. A missed speed target is shown, and is no failure.
"""

import ctypes
import hashlib
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

KIT = Path(__file__).resolve().parent
SOURCE = f"filesrc location={KIT / '1080p.mp4'} ! qtdemux ! h264parse"
ON_DEVICE = f"{SOURCE} ! nvh264dec ! video/x-raw(memory:CUDAMemory)"
ON_HOST = f"{SOURCE} ! nvh264dec ! video/x-raw"
# Whole frames are hashed only this far.
START = "identity eos-after=90"
RULES = """tiles = true
[[camera]]
zones.wedge = [[0.1, 0.1], [0.9, 0.3], [0.4, 0.9]]
rule = [{ kind = "motion" }, { kind = "range", zone = "wedge", hue = "60..200", saturation = "0.05..1" }]
"""
BRANCHES, ROUNDS = 16, 5
COPIED = "copied to system memory"


def run(*command: str) -> bytes:
    """Fails if an element has had to copy a frame that lay on the GPU."""
    done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    if done.returncode != 0 or COPIED in done.stderr.decode():
        sys.exit(f"{' '.join(command)[:400]}\n{done.stderr.decode()[-2000:]}")
    return done.stdout


def launch(line: str) -> bytes:
    return run("gst-launch-1.0", *line.split())


def watch(backend: str) -> str:
    return f"tilewatch config={backend}.toml location=records"


def records(backend: str) -> list[str]:
    *lines, summary = Path("records").read_text().splitlines()
    assert json.loads(summary)["backend"] == backend, summary
    return lines


def pixels(line: str) -> str:
    return hashlib.sha256(launch(f"-q {line} ! {START} ! video/x-raw ! fdsink")).hexdigest()


def play_in_own_context(line: str) -> None:
    """As a program does that has made a CUDA context for its pipeline."""
    gst, cuda = ctypes.CDLL("libgstreamer-1.0.so.0"), ctypes.CDLL("libgstcuda-1.0.so.0")

    def pointer(function: "ctypes._NamedFuncPointer", *arguments: object) -> ctypes.c_void_p:
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    playing, null, end_or_error = 4, 1, 3
    gst.gst_init(None, None)
    pipeline = pointer(gst.gst_parse_launch, line.encode(), None)
    context = pointer(cuda.gst_context_new_cuda_context, pointer(cuda.gst_cuda_context_new, 0))
    gst.gst_element_set_context(pipeline, context)
    gst.gst_element_set_state(pipeline, playing)
    gst.gst_bus_timed_pop_filtered(
        pointer(gst.gst_element_get_bus, pipeline), ctypes.c_uint64(50 * 10**9), end_or_error
    )
    gst.gst_element_set_state(pipeline, null)


def check(passed: bool, text: str) -> bool:
    print("ok    " if passed else "FAILED", text, flush=True)
    return passed


def check_records() -> bool:
    launch(f"{ON_HOST} ! {watch('cpu')} ! fakesink")
    expected = records("cpu")
    passed = check(any('"event"' in line for line in expected), f"the CPU gives {len(expected)} records")
    for name, line in {
        "CUDA memory": f"{ON_DEVICE} ! {watch('cuda')} ! fakesink",
        "system memory": f"{ON_HOST} ! {watch('cuda')} ! fakesink",
        "decodebin": f"{SOURCE} ! decodebin ! {watch('cuda')} ! video/x-raw(memory:CUDAMemory) ! fakesink",
        "a tee and a gate": f"{ON_DEVICE} ! tee name=t ! queue ! {watch('cuda')} gate=true ! fakesink "
        "t. ! queue ! cudadownload ! fakesink",
    }.items():
        launch(line)
        passed &= check(records("cuda") == expected, f"{name}: the same records")
    run(sys.executable, __file__, f"{ON_DEVICE} ! {watch('cuda')} ! fakesink")
    return passed & check(records("cuda") == expected, "the program's own context: the same records")


def check_buffers() -> bool:
    probes = f"identity name=before silent=false ! {watch('cuda')} ! identity name=after silent=false"
    log = launch(f"-v {ON_DEVICE} ! {probes} ! fakesink").decode()
    before, after = (
        re.findall(rf"chain .*\({name}:sink\).* (0x\w+)$", log, re.MULTILINE) for name in ("before", "after")
    )
    passed = check(len(before) > 0 and before == after, f"the same {len(before)} buffers come out")
    plain, drawn = pixels(ON_HOST), pixels(f"{ON_HOST} ! {watch('cpu')} ! tilewatchoverlay")
    passed &= check(pixels(f"{ON_DEVICE} ! {watch('cuda')} ! cudadownload") == plain != drawn, "with the same pixels")
    for order in ("tilewatchoverlay ! cudadownload", "cudadownload ! tilewatchoverlay"):
        passed &= check(pixels(f"{ON_DEVICE} ! {watch('cuda')} ! {order}") == drawn, f"{order} draws as on the CPU")
    return passed


def cost(element: str) -> tuple[float, float]:
    """The seconds from PLAYING to the end, and the CPU time of the whole process."""
    Path("records").unlink(missing_ok=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    log = launch(f"{ON_DEVICE} ! {element} ! fakesink " * BRANCHES).decode()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    [(minutes, seconds)] = re.findall(r"Execution ended after 0:(\d+):([\d.]+)", log)
    return 60 * int(minutes) + float(seconds), sum(after[:2]) - sum(before[:2])


def measure() -> None:
    rounds = [(*cost("identity"), *cost("tilewatch location=records")) for _ in range(ROUNDS)]
    bare, bare_cpu, ours, our_cpu = (statistics.median(column) for column in zip(*rounds, strict=True))
    summaries = [json.loads(line) for line in Path("records").read_text().splitlines() if '"summary"' in line]
    assert [summary["backend"] for summary in summaries] == ["cuda"] * BRANCHES, summaries
    frames = sum(summary["frames"] for summary in summaries)
    print(
        "met   " if bare / ours >= 0.9 else "MISSED",
        f"{BRANCHES} branches: {frames / ours:.0f} frames/s, {bare / ours:.0%} of {frames / bare:.0f};",
        f"{our_cpu:.1f} s of CPU time against {bare_cpu:.1f} s; rounds: {rounds}",
    )


def main() -> None:
    os.environ.update(GST_PLUGIN_PATH=str(KIT / "plugin"), GST_DEBUG="tilewatch:2")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for backend in ("cpu", "cuda"):
            Path(f"{backend}.toml").write_text(f'backend = "{backend}"\n{RULES}')
        measure()
        sys.exit(not check_records() & check_buffers())


if __name__ == "__main__":
    play_in_own_context(sys.argv[1]) if sys.argv[1:] else main()
