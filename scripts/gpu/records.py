#!/usr/bin/env python3
"""Holds the GPU's records against those that the CPU back end gave where the kit was packed.

Usage: records.py expect | compare
"""

import hashlib
import json
import lzma
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

KIT = Path(__file__).resolve().parent
EXPECTED = KIT / "expected.json"
GREY16 = "rawvideoparse format=gray16-le width=160 height=120 framerate=9/1"
# NVDEC leaves the cameras with this in their names to software, and no others.
IN_SOFTWARE = "jpeg"
ON_DEVICE, UPLOADED = "8 shapes, every kind of rule", "8 sizes in software, every kind of rule"
# Racecheck stalls the launches of a process whose NVDEC is at work.
SANITIZED = [("memcheck", ON_DEVICE), ("memcheck", UPLOADED), ("racecheck", UPLOADED)]

Digests = dict[str, dict[str, str]]


def cases(work: Path) -> dict[str, list[str]]:
    """The arguments of each run."""
    footage = [str(clip) for clip in sorted(KIT.glob("footage/*.mp4"))]
    for packed in sorted(KIT.glob("footage/*.xz")):
        (work / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
        footage.append(f'filesrc location="{work / packed.stem}" ! {GREY16}')
    shapes = [str(clip) for clip in sorted(KIT.glob("shapes/*"))]
    rules = (KIT / "rules.toml").read_text()
    for folder in ("shapes", "sizes"):
        sources = (json.dumps(str(clip)) for clip in sorted(KIT.glob(f"{folder}/*")))
        (work / f"{folder}.toml").write_text("".join(f"[[camera]]\nsource = {source}\n{rules}" for source in sources))
    return {
        "all footage, default rules": footage,
        "8 shapes, counts at full size": [*shapes, "--size", "source", "--range", "64..192"],
        ON_DEVICE: [str(work / "shapes.toml")],
        UPLOADED: [str(work / "sizes.toml")],
    }


def run(arguments: list[str], backend: str, wrapper: list[str]) -> tuple[Digests, str]:
    """For each camera and type of record, their number and hash. Also the log."""
    command = [*wrapper, str(KIT / "tilewatch"), "run", *arguments, "--tiles", "--backend", backend]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    if done.returncode != 0:
        sys.exit(f"status {done.returncode}\n{done.stderr[-3000:]}")
    lines: dict[tuple[str, str], list[str]] = defaultdict(list)
    for line in done.stdout.splitlines():
        record = json.loads(line)
        if record["type"] in ("tiles", "event"):
            # These two depend on where the kit lies.
            portable = {key: value for key, value in record.items() if key not in ("id", "file")}
            lines[record["camera"], record["type"]].append(json.dumps(portable))
    digests: Digests = defaultdict(dict)
    for (camera, kind), records in lines.items():
        digests[camera][kind] = f"{len(records)} {hashlib.sha256(''.join(records).encode()).hexdigest()[:16]}"
    return digests, done.stderr


def agrees(name: str, arguments: list[str], expected: Digests, wrapper: list[str]) -> bool:
    found, log = run(arguments, "cuda", wrapper)
    wrong = sorted(camera for camera in expected.keys() | found.keys() if expected.get(camera) != found.get(camera))
    fallbacks = [line for line in log.splitlines() if "nvdec" in line and IN_SOFTWARE not in line]
    count = sum(int(digest.split()[0]) for camera in found.values() for digest in camera.values())
    print(f"{'FAILED' if wrong or fallbacks else 'equal '}  {name}: {len(found)} cameras, {count} records")
    for camera in wrong:
        print(f"        {camera}: CPU {expected.get(camera)}, GPU {found.get(camera)}")
    for line in fallbacks:
        print(f"        {line}")
    return not wrong and not fallbacks


def compare(runs: dict[str, list[str]], work: Path) -> bool:
    expected = json.loads(EXPECTED.read_text())
    results = [agrees(name, arguments, expected[name], []) for name, arguments in runs.items()]
    for tool, name in SANITIZED:
        log = work / tool
        wrapper = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9", f"--log-file={log}"]
        try:
            results.append(agrees(f"{name}, under {tool}", runs[name], expected[name], wrapper))
        finally:
            print(log.read_text()[-2000:].strip())
    return all(results)


def main() -> None:
    if sys.argv[1:] not in (["expect"], ["compare"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        runs = cases(Path(work))
        if sys.argv[1] == "expect":
            EXPECTED.write_text(json.dumps({name: run(arguments, "cpu", [])[0] for name, arguments in runs.items()}))
        elif not compare(runs, Path(work)):
            sys.exit(1)


if __name__ == "__main__":
    main()
