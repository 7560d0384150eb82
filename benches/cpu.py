#!/usr/bin/python3
"""Measures the CPU back end, each figure beside its baseline. A missed target is shown, and is no failure.

Usage: benches/cpu.py TILEWATCH CLIP [analysis] [file] [live] [scale] [idle]
CLIP is what benches/make-clip makes. `live` needs Motion on the PATH.
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CAMERA = Path(__file__).resolve().parent.parent / "tests/support/camera.py"
ROUNDS = 3
WARM_UP, WINDOW = 8, 20
LIVE_RATE = 15
SHORT_FRAMES = 90

Command = Sequence[object]


@dataclass
class Cost:
    seconds: float
    mebibytes: float


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def show(met: bool, text: str) -> None:
    print("met   " if met else "MISSED", text, flush=True)


def cost_to_end(command: Command) -> Cost:
    """CPU time and peak memory."""
    process = subprocess.Popen(words(command), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@contextmanager
def running(command: Command, quiet: bool = True) -> Iterator["subprocess.Popen[str]"]:
    stdout = subprocess.DEVNULL if quiet else subprocess.PIPE
    with subprocess.Popen(
        words(command), stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def cost_of_a_second(command: Command, window: int = WINDOW) -> Cost:
    """CPU time and resident memory of a program that keeps running."""

    def read(pid: int) -> Cost:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
        return Cost(ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 2**20)

    with running(command) as process:
        time.sleep(WARM_UP)
        before = read(process.pid)
        time.sleep(window)
        if process.poll() is not None:
            sys.exit(f"{command[0]} ended early")
        after = read(process.pid)
    return Cost((after.seconds - before.seconds) / window, after.mebibytes)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@dataclass
class Bench:
    tilewatch: Path
    clip: Path
    work: Path

    def ours(self, *sources: object) -> Command:
        return [self.tilewatch, "run", "--backend", "cpu", *sources]

    def decoding(self, *files: Path) -> Command:
        branches = (["filesrc", f"location={file}", "!", "decodebin", "!", "fakesink"] for file in files)
        return ["gst-launch-1.0", "--quiet", *(word for branch in branches for word in branch)]

    def cut(self, name: str, frames: int) -> Path:
        command = ["ffmpeg", "-nostdin", "-v", "error", "-i", self.clip, "-frames:v", frames, "-c", "copy"]
        subprocess.check_call(words([*command, self.work / name]))
        return self.work / name

    def analysis(self) -> None:
        command = [self.tilewatch, "bench", "--backend", "cpu", "--cameras", 1, "--analysis-only", "--json", self.clip]
        report = json.loads(subprocess.check_output(words(command), stderr=subprocess.DEVNULL))
        ours, copy = report["analysis"][0]["cpu_us_per_frame"], report["copies"]["host_us"]
        show(ours <= 4 * copy, f"analysis: {ours:.0f} us of CPU a frame, {ours / copy:.2f} copies of {copy:.0f} us")

    def file(self) -> None:
        rounds = [(cost_to_end(self.ours(self.clip)), cost_to_end(self.decoding(self.clip))) for _ in range(ROUNDS)]
        ours, theirs = (statistics.median(cost.seconds for cost in costs) for costs in zip(*rounds, strict=True))
        show(ours <= 1.1 * theirs, f"file: {ours:.2f} s of CPU, {ours / theirs:.2f} times gst-launch's {theirs:.2f} s")

    def live(self) -> None:
        if not shutil.which("motion"):
            return print("skipped live: Motion is not installed")
        port, stream = free_port(), self.cut("live.h264", 300)
        url, config = f"rtsp://127.0.0.1:{port}/cam", self.work / "motion.conf"
        settings = {"netcam_url": url, "width": 1920, "height": 1080, "framerate": LIVE_RATE, "target_dir": self.work}
        settings |= {"picture_output": "off", "movie_output": "off", "webcontrol_port": 0, "stream_port": 0}
        config.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        camera = [sys.executable, CAMERA, "--clip", stream, "--codec", "h264", "--port", port, "--fps", LIVE_RATE]
        with running(camera, quiet=False) as server:
            assert server.stdout is not None
            server.stdout.readline()
            ours, theirs = cost_of_a_second(self.ours(url)), cost_of_a_second(["motion", "-n", "-c", config])
        show(ours.seconds < theirs.seconds, f"live: {ours.seconds:.1%} of a core, and Motion {theirs.seconds:.1%}")
        show(ours.mebibytes < theirs.mebibytes, f"live: {ours.mebibytes:.0f} MiB, and Motion {theirs.mebibytes:.0f}")
        return None

    def scale(self) -> None:
        short = self.cut("short.mp4", SHORT_FRAMES)
        each = []
        for cameras in (4, 40):
            ours, theirs = cost_to_end(self.ours(*[short] * cameras)), cost_to_end(self.decoding(*[short] * cameras))
            beyond = (ours.mebibytes - theirs.mebibytes) / cameras
            text = f"{ours.seconds:.1f} s and {ours.mebibytes:.0f} MiB; gst-launch {theirs.seconds:.1f} s and {theirs.mebibytes:.0f} MiB"
            show(beyond <= 24, f"{cameras} cameras: {text}; {beyond:.1f} MiB more a camera")
            each.append(ours)
        time_grows, memory_grows = each[1].seconds / each[0].seconds, each[1].mebibytes / each[0].mebibytes
        text = f"{time_grows:.1f} times the CPU time, {memory_grows:.1f} times the memory"
        show(max(time_grows, memory_grows) <= 10, f"10 times the cameras: {text}")

    def idle(self) -> None:
        # Bound and not listening, so that it refuses.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = f"rtsp://127.0.0.1:{closed.getsockname()[1]}/cam"
            for cameras in (4, 40):
                share = cost_of_a_second(self.ours(*[url] * cameras), 2 * WINDOW).seconds
                show(share < 0.01, f"{cameras} cameras that are off: {share:.2%} of a core")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(work))
        for part in sys.argv[3:] or ["analysis", "file", "live", "scale", "idle"]:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
