"""A program with the elements in its pipelines. Usage: host.py CASE, in the folder of hosts.rs."""

import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst

PATIENCE = 100 * Gst.SECOND
OURS = ("upload", "measure", "collect", "rules", "worker", "track", "detector")
BALL = "videotestsrc pattern=ball ! video/x-raw,width=160,height=120"
LAMP = "filesrc location=lamp.mp4 ! qtdemux ! h264parse ! avdec_h264 max-threads=1"


def our_threads() -> Counter[str]:
    names = []
    for task in Path("/proc/self/task").iterdir():
        try:
            names.append((task / "comm").read_text().strip())
        except OSError:
            continue
    return Counter(name for name in names if name.startswith(OURS))


def assert_no_thread_is_left() -> None:
    """The kernel may list a thread for a moment after it has been joined."""
    for _ in range(100):
        if not our_threads():
            return
        time.sleep(0.01)
    raise AssertionError(our_threads())


def resident_kib() -> int:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])


def reach(pipeline: Any, state: Any) -> None:
    pipeline.set_state(state)
    assert pipeline.get_state(PATIENCE)[:2] == (Gst.StateChangeReturn.SUCCESS, state)


def records_to_the_end(pipeline: Any) -> list[Any]:
    records: list[Any] = []
    kinds = Gst.MessageType.ELEMENT | Gst.MessageType.ERROR | Gst.MessageType.EOS
    while (message := pipeline.get_bus().timed_pop_filtered(PATIENCE, kinds)).type != Gst.MessageType.EOS:
        assert message.type != Gst.MessageType.ERROR, message.parse_error()
        fields = message.get_structure()
        if fields.get_name() == "tilewatch":
            records.append(json.loads(fields.get_string("json")))
            assert fields.get_value("camera") == records[-1]["camera"]
    return records


def cycles() -> None:
    line = f"{BALL} ! tilewatch config=lamp.toml location=records.jsonl ! tilewatchoverlay ! fakesink sync=true"
    pipeline, levels = Gst.parse_launch(line), []
    for cycle in range(1000):
        if cycle % 2:
            pipeline = Gst.parse_launch(line)
        reach(pipeline, Gst.State.PLAYING)
        reach(pipeline, Gst.State.NULL)
        if cycle in (299, 999):
            assert_no_thread_is_left()
            levels.append((resident_kib(), len(list(Path("/proc/self/fd").iterdir()))))
    (memory, descriptors), (later_memory, later_descriptors) = levels
    print(levels)
    assert later_memory < memory + 4096 and later_descriptors == descriptors, levels


def sharing() -> None:
    one, many = (Gst.parse_launch(f"{BALL} ! tilewatch ! fakesink " * count) for count in (1, 15))
    reach(one, Gst.State.PAUSED)
    reach(many, Gst.State.PAUSED)
    assert set(our_threads().values()) == {1} and "measure" in our_threads(), our_threads()
    reach(one, Gst.State.NULL)
    assert "measure" in our_threads()
    reach(many, Gst.State.NULL)
    assert_no_thread_is_left()


def threads() -> None:
    line = f"{BALL} ! tilewatch name=watch ! queue ! tilewatchoverlay ! fakesink"
    pipelines = [Gst.parse_launch(line) for _ in range(2)]

    def change_states(seed: int) -> None:
        choice = random.Random(seed).choice
        for _ in range(150):
            pipeline = choice(pipelines)
            pipeline.set_state(choice([Gst.State.NULL, Gst.State.READY, Gst.State.PAUSED, Gst.State.PLAYING]))
            element = pipeline.get_by_name("watch")
            element.set_property("config", choice([None, "lamp.toml"]))
            element.set_property("gate", choice([False, True]))
            time.sleep(0.002)

    def seek(pipeline: Any) -> None:
        for position in range(100):
            pipeline.seek_simple(Gst.Format.TIME, Gst.SeekFlags.FLUSH, position % 7 * Gst.SECOND)
            pipeline.get_by_name("watch").set_property("camera", [None, "yard"][position % 2])
            assert not pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR)
            time.sleep(0.002)

    with ThreadPoolExecutor() as pool:
        list(pool.map(change_states, range(4)))
        for pipeline in pipelines:
            reach(pipeline, Gst.State.NULL)
            reach(pipeline, Gst.State.PLAYING)
        list(pool.map(seek, pipelines))
        list(pool.map(reach, pipelines, [Gst.State.NULL] * 2))
    assert_no_thread_is_left()


def seeking() -> None:
    pipeline = Gst.parse_launch(f"{LAMP} ! tilewatch config=lamp.toml gate=true ! fakesink")
    reach(pipeline, Gst.State.PLAYING)
    assert [record.get("pts") for record in records_to_the_end(pipeline)] == [1.0, 2.0, None]
    pipeline.seek_simple(Gst.Format.TIME, Gst.SeekFlags.FLUSH | Gst.SeekFlags.ACCURATE, 1700 * Gst.MSECOND)
    assert [record.get("pts") for record in records_to_the_end(pipeline)] == [1.7, 2.0, None]
    reach(pipeline, Gst.State.NULL)


def objects() -> None:
    pipeline = Gst.parse_launch(f"{LAMP} ! tilewatch config=objects.toml ! fakesink")
    reach(pipeline, Gst.State.PLAYING)
    assert records_to_the_end(pipeline)[-1]["looks"]["done"] > 0 and "detector" in our_threads()
    reach(pipeline, Gst.State.NULL)
    assert_no_thread_is_left()


Gst.init(None)
{case.__name__: case for case in (cycles, sharing, threads, seeking, objects)}[sys.argv[1]]()
