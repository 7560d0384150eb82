#!/usr/bin/python3
"""Measures `decode = "on_change"` and `scan`, each beside its baseline. A missed target is shown, and is no failure.

Usage: benches/on_change.py TILEWATCH FOOTAGE WORK [cpu] [events] [scan] [memory]
The clips that it makes stay in the folder WORK. `scan` needs dvr-scan on the PATH.
"""

import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from cpu import ROUNDS, Command, cost_to_end, show, words

CLIPS = ("office", "lights-off", "thermal-cat", "unlabelled-room", "unlabelled-car")
RATE, WIDTH, HEIGHT = 15, 320, 240
# A visit turns back this many frames after its first motion, and begins this many before.
TURNS, LEAD = (3, 6, 10, 15, 20, 25, 30, 35, 45, 55), 10
INTERVALS = (1, 2, 4, 10)
CONTROLS = {
    "constant quality": "-crf 23",
    "constant bit rate": "-b:v 200k -maxrate 200k -bufsize 200k -nal-hrd cbr",
}
ON_TIME = 0.5


def output(command: Command) -> str:
    return subprocess.check_output(words(command), text=True, stderr=subprocess.DEVNULL)


@dataclass
class Tally:
    events: int = 0
    missed: int = 0
    # Those that last a keyframe interval.
    long_missed: int = 0
    # Those that it did not wake for, and those that full decoding times otherwise if it starts one keyframe later.
    slept: int = 0
    unsteady: int = 0
    extra: int = 0
    delays: list[float] = field(default_factory=list)
    frames: int = 0
    analysed: int = 0


@dataclass
class Bench:
    tilewatch: Path
    footage: Path
    work: Path

    def quiet_clip(self) -> Path:
        clip = self.work / "quiet.mp4"
        subprocess.run([Path(__file__).with_name("make-quiet-clip"), self.footage / "office.mp4", clip], check=True)
        return clip

    def ratio(self, ours: Command, theirs: Command, rounds: int) -> tuple[float, float]:
        turns = [(cost_to_end(ours).seconds, cost_to_end(theirs).seconds) for _ in range(rounds)]
        return sorted(turns, key=lambda turn: turn[0] / turn[1])[rounds // 2]

    def cpu(self) -> None:
        clip = self.quiet_clip()
        decoding = ["gst-launch-1.0", "-q", "filesrc", f"location={clip}", "!", "decodebin", "!", "fakesink"]
        ours, theirs = self.ratio(
            [self.tilewatch, "run", "--backend=cpu", "--decode=on_change", clip], decoding, ROUNDS
        )
        show(
            ours <= 0.35 * theirs, f"on_change: {ours:.2f} s of CPU, {ours / theirs:.2f} times decoding's {theirs:.2f}"
        )

    def scan(self) -> None:
        clip = self.quiet_clip()
        scan = [self.tilewatch, "scan", "--backend=cpu", "--decode=on_change", "--format=csv", clip]
        peer = ["dvr-scan", "--input", clip, "--scan-only", "--quiet"]
        ours, theirs = self.ratio(scan, peer, 1)
        show(15 * ours <= theirs, f"scan: {ours:.2f} s of CPU, 1/{theirs / ours:.0f} of DVR-Scan's {theirs:.2f}")
        print(f"ours:\n{output(scan)}DVR-Scan's:\n{output(peer)}")

    def memory(self) -> None:
        clip = self.work / "short.mp4"
        output(["ffmpeg", "-y", "-ss", 12, "-t", 2, "-i", self.footage / "office.mp4", "-s", "160x120", clip])
        peaks = []
        for count in (20, 2000):
            folder = self.work / f"{count}-files"
            folder.mkdir(exist_ok=True)
            for index in range(count):
                (folder / f"{index}.mp4").write_bytes(clip.read_bytes())
            peaks.append(cost_to_end([self.tilewatch, "scan", "--backend=cpu", folder]).mebibytes)
        show(peaks[1] <= 1.2 * peaks[0], f"scan: {peaks[0]:.0f} MiB for 20 files, and {peaks[1]:.0f} for 2,000")

    def frames(self, name: str) -> list[bytes]:
        command = [
            "ffmpeg",
            "-v",
            "error",
            "-i",
            self.footage / f"{name}.mp4",
            "-s",
            f"{WIDTH}x{HEIGHT}",
            "-vsync",
            "0",
        ]
        video = subprocess.check_output(words([*command, "-pix_fmt", "yuv420p", "-f", "rawvideo", "-"]))
        size = WIDTH * HEIGHT * 3 // 2
        return [video[start : start + size] for start in range(0, len(video), size)]

    def visits(self, name: str, interval: int, control: str) -> Path:
        """A clip's first visit, forwards and back again, between stretches of its empty view with a sensor's noise."""
        clip = self.work / f"{name}-{interval}-{control.split()[-1]}.mp4"
        if clip.exists():
            return clip
        records = map(json.loads, output([self.tilewatch, "run", self.footage / f"{name}.mp4"]).splitlines())
        first = next(record["frame"] for record in records if record.get("kind") == "motion") - LEAD
        frames, chance = self.frames(name)[first:], random.Random(name)
        film = []
        for turn in (*TURNS, -LEAD):
            film += frames[:1] * round(RATE * (chance.uniform(7, 11) + 1.5 * interval))
            film += frames[: LEAD + turn] + frames[: LEAD + turn][::-1]
        command = (
            f"ffmpeg -v error -f rawvideo -s {WIDTH}x{HEIGHT} -r {RATE} -i - -vf noise=c0s=4:c0f=t -threads 1 "
            f"-preset veryfast -g {RATE * interval} -sc_threshold 0 {CONTROLS[control]}"
        )
        subprocess.run([*command.split(), clip], input=b"".join(film), check=True)
        return clip

    def run(self, clip: Path, decode: str) -> tuple[list[tuple[float, float]], int, str]:
        """The start and end of each motion event, the frames that were analysed, and the log."""
        command = words([self.tilewatch, "run", "--backend=cpu", f"--decode={decode}", clip])
        environment = os.environ | {"RUST_LOG": "tilewatch::capture::pipeline=debug"}
        done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        records = [json.loads(line) for line in done.stdout.splitlines()]
        times = [record["pts"] for record in records if record.get("kind") == "motion"]
        return list(zip(times[::2], times[1::2], strict=True)), records[-1]["frames"], done.stderr

    def compare(self, clip: Path, interval: int, tally: Tally) -> None:
        (wanted, frames, _), (found, analysed, log) = self.run(clip, "all"), self.run(clip, "on_change")
        wakes = [float(time) for time in re.findall(r"waking at ([\d.]+)", log)]
        rests = [float(time) for time in re.findall(r"resting at ([\d.]+)", log)]
        later = self.work / "later.mp4"
        output(["ffmpeg", "-y", "-i", clip, "-c", "copy", "-bsf:v", f"noise=drop=lt(n\\,{RATE * interval})", later])
        again = [start + interval for start, _ in self.run(later, "all")[0]]
        for start, end in wanted:
            rest = max((time for time in rests if time <= start), default=None)
            wake = min(
                (time for time in wakes if rest is not None and time >= rest),
                default=start if rest is None else math.inf,
            )
            tally.slept += wake > start + interval + ON_TIME
            tally.unsteady += all(abs(start - other) > ON_TIME for other in again)
            is_found = any(abs(start - other) <= ON_TIME for other, _ in found)
            tally.missed += not is_found
            # An event outlasts its motion by the default release.
            tally.long_missed += not is_found and end - start - 3 >= interval
            if is_found:
                tally.delays.append(max(0, wake - start))
        tally.extra += sum(all(abs(start - other) > ON_TIME for other, _ in wanted) for start, _ in found)
        tally.events, tally.frames, tally.analysed = (
            tally.events + len(wanted),
            tally.frames + frames,
            tally.analysed + analysed,
        )

    def events(self) -> None:
        for control in CONTROLS:
            for interval in INTERVALS:
                tally = Tally()
                for name in CLIPS:
                    self.compare(self.visits(name, interval, control), interval, tally)
                allowed = 0.02 * tally.events if control == "constant quality" else tally.events
                show(
                    tally.long_missed == 0 and tally.missed <= allowed,
                    f"{control}, keyframes every {interval} s: {tally.missed} of {tally.events} events missed or "
                    f"mistimed, {tally.long_missed} of them long, {tally.slept} slept through; {tally.extra} others; "
                    f"{tally.unsteady} differ in full decoding from the second keyframe; delay "
                    f"{statistics.mean(tally.delays):.2f} s, at most {max(tally.delays):.2f}; "
                    f"{tally.analysed / tally.frames:.0%} of the frames analysed",
                )


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    bench = Bench(*(Path(path).resolve() for path in sys.argv[1:4]))
    bench.work.mkdir(parents=True, exist_ok=True)
    parts = {"cpu": bench.cpu, "events": bench.events, "scan": bench.scan, "memory": bench.memory}
    for name in sys.argv[4:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
