"""A camera on loopback for the tests; `camera.rs` starts it and says what its commands do.

It plays a stream that is already encoded, in a loop, over RTSP or as multipart HTTP. It prints
`ok` once it listens and after each command on standard input, and ends when that input does.
"""

import argparse
import base64
import os
import queue
import random
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer

HOST = "127.0.0.1"
PATH = "/cam"
WHOLE_FRAMES = "stream-format=byte-stream,alignment=au"
# The parser that cuts a stream into frames, and the payloader.
CODECS = {
    "h264": (f"h264parse ! video/x-h264,{WHOLE_FRAMES}", "rtph264pay"),
    "hevc": (f"h265parse ! video/x-h265,{WHOLE_FRAMES}", "rtph265pay"),
    "mjpeg": ("jpegparse", "rtpjpegpay"),
}
SOUND = "audiotestsrc is-live=1 ! audio/x-raw,rate=8000 ! alawenc ! rtppcmapay name=pay0"
# Small, so that even a tiny frame can lose a part of itself.
PACKET_BYTES = 400


@dataclass
class Frame:
    data: bytes
    caps: Any
    is_key: bool


@dataclass(eq=False)
class Viewer:
    """One client. `send` says whether it was ready for the frame."""

    send: Callable[[Frame], bool]
    has_keyframe: bool = False
    gets_no_keyframes: bool = False


class Camera:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.clip = self.load(options.clip)
        self.viewers: set[Viewer] = set()
        self.stalled = self.frozen = self.marks_all = self.is_bare = self.loses_one = False
        self.loss = 0.0
        self.jump = 0
        self.random = random.Random(1)

    def load(self, path: str) -> list[Frame]:
        parser = CODECS[self.options.codec][0]
        pipeline = Gst.parse_launch(f"filesrc name=in ! {parser} ! appsink name=out sync=0")
        pipeline.get_by_name("in").set_property("location", path)
        pipeline.set_state(Gst.State.PLAYING)
        pipeline.get_state(Gst.CLOCK_TIME_NONE)
        frames = []
        while sample := pipeline.get_by_name("out").emit("pull-sample"):
            buffer = sample.get_buffer()
            is_key = not buffer.has_flags(Gst.BufferFlags.DELTA_UNIT)
            frames.append(Frame(buffer.extract_dup(0, buffer.get_size()), sample.get_caps(), is_key))
        pipeline.set_state(Gst.State.NULL)
        return frames

    def play(self) -> None:
        clip, index, due = self.clip, 0, time.monotonic()
        while True:
            due = max(due + 1 / self.options.fps, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))
            if self.stalled:
                continue
            if clip is not self.clip and clip[index].is_key:
                clip, index = self.clip, 0
            frame = clip[index]
            for viewer in self.viewers.copy():
                if frame.is_key and viewer.gets_no_keyframes and viewer.has_keyframe:
                    self.loses_one = True
                elif viewer.has_keyframe or frame.is_key:
                    viewer.has_keyframe = viewer.send(frame)
            if not (self.frozen and frame.is_key):
                index = (index + 1) % len(clip)

    def obey(self, drop_clients: Callable[[], None]) -> None:
        print("ok", flush=True)
        for line in sys.stdin:
            match line.strip().split(maxsplit=1):
                case ["stall"]:
                    self.stalled = True
                case ["freeze"]:
                    self.frozen = True
                case ["lose", share]:
                    self.loss = float(share)
                case ["resume"]:
                    self.stalled = self.frozen = self.marks_all = self.is_bare = False
                    self.loss = 0.0
                case ["mark"]:
                    self.marks_all = True
                case ["bare"]:
                    self.is_bare = True
                case ["withhold"]:
                    for viewer in self.viewers.copy():
                        viewer.gets_no_keyframes = True
                case ["jump", seconds]:
                    self.jump += int(seconds) * 90_000
                case ["drop"]:
                    drop_clients()
                case ["play", path]:
                    self.clip = self.load(path)
                case _:
                    raise ValueError(f"unknown command: {line}")
            print("ok", flush=True)


class Rtsp:
    def __init__(self, camera: Camera) -> None:
        self.camera, options = camera, camera.options
        self.server = GstRtspServer.RTSPServer(address=HOST, service=str(options.port))
        self.server.get_thread_pool().set_max_threads(-1)
        self.payloader = "pay1" if options.sound else "pay0"
        factory = GstRtspServer.RTSPMediaFactory()
        factory.set_launch(
            f"( {SOUND if options.sound else ''} appsrc name=in is-live=1 do-timestamp=1 format=time"
            f" ! {CODECS[options.codec][1]} name={self.payloader} mtu={PACKET_BYTES} )"
        )
        factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP | GstRtsp.RTSPLowerTrans.UDP)
        # Without a pool, the UDP sockets would listen on every interface.
        pool, lowest = GstRtspServer.RTSPAddressPool(), 10_000 + options.port % 199 * 100
        pool.add_range(HOST, HOST, lowest, lowest + 99, 0)
        factory.set_address_pool(pool)
        factory.connect("media-configure", self.add_viewer)
        if options.user:
            self.require_login(factory, options)
        self.server.get_mount_points().add_factory(PATH, factory)
        self.server.connect("client-connected", self.add_client)
        if not self.server.attach(None):
            raise OSError(f"cannot listen on port {options.port}")
        GLib.timeout_add_seconds(5, lambda: self.server.get_session_pool().cleanup() >= 0)
        threading.Thread(target=GLib.MainLoop().run, daemon=True).start()

    def require_login(self, factory: Any, options: argparse.Namespace) -> None:
        auth, token = GstRtspServer.RTSPAuth(), GstRtspServer.RTSPToken()
        token.set_string("media.factory.role", "viewer")
        if options.digest:
            auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
            auth.add_digest(options.user, options.password, token)
        else:
            auth.add_basic(auth.make_basic(options.user, options.password), token)
        self.server.set_auth(auth)
        role = "viewer,media.factory.access=true,media.factory.construct=true"
        factory.add_role_from_structure(Gst.Structure.new_from_string(role))

    def add_client(self, _server: Any, client: Any) -> None:
        """Makes a session end with its connection, as a camera's does."""
        client.set_property("post-session-timeout", 0)

    def add_viewer(self, _factory: Any, media: Any) -> None:
        source = media.get_element().get_by_name("in")

        def send(frame: Frame) -> bool:
            if source.get_state(0).state != Gst.State.PLAYING:
                return False
            buffer = Gst.Buffer.new_wrapped(frame.data)
            source.emit("push-sample", Gst.Sample.new(buffer, frame.caps, None, None))
            return True

        viewer = Viewer(send)
        self.camera.viewers.add(viewer)
        media.connect("unprepared", lambda _: self.camera.viewers.discard(viewer))
        pad = media.get_element().get_by_name(self.payloader).get_static_pad("src")
        packets = Gst.PadProbeType.BUFFER | Gst.PadProbeType.BUFFER_LIST
        pad.add_probe(packets, self.tamper, threading.Lock())

    def tamper(self, pad: Any, info: Any, busy: threading.Lock) -> Any:
        """Loses packets, marks them and shifts their time. What it sends on comes by here again."""
        camera = self.camera
        if busy.locked() or not (camera.loss or camera.jump or camera.marks_all or camera.loses_one):
            return Gst.PadProbeReturn.OK
        if info.type & Gst.PadProbeType.BUFFER_LIST:
            listed = info.get_buffer_list()
            packets = [listed.get(index) for index in range(listed.length())]
        else:
            packets = [info.get_buffer()]
        with busy:
            for packet in packets:
                data = packet.extract_dup(0, packet.get_size())
                stamp = (int.from_bytes(data[4:8], "big") + camera.jump) % 2**32
                data = bytes([data[0], data[1] | camera.marks_all << 7]) + data[2:]
                changed = Gst.Buffer.new_wrapped(data[:4] + stamp.to_bytes(4, "big") + data[8:])
                changed.pts = packet.pts
                if camera.random.random() >= camera.loss and not camera.loses_one:
                    pad.push(changed)
                camera.loses_one = False
        return Gst.PadProbeReturn.DROP

    def drop_clients(self) -> None:
        self.server.client_filter(lambda *_: GstRtspServer.RTSPFilterResult.REMOVE)
        self.server.get_session_pool().filter(lambda *_: GstRtspServer.RTSPFilterResult.REMOVE)


class Http:
    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.generation = 0
        stream = self.stream

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                stream(self)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        server = ThreadingHTTPServer((HOST, camera.options.port), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def stream(self, request: BaseHTTPRequestHandler) -> None:
        options, generation = self.camera.options, self.generation
        login = base64.b64encode(f"{options.user}:{options.password}".encode()).decode()
        is_known = not options.user or request.headers["Authorization"] == f"Basic {login}"
        pictures: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def send(frame: Frame) -> bool:
            pictures.put(frame.data)
            return True

        viewer = Viewer(send)
        try:
            if request.path.partition("?")[0] != PATH:
                return request.send_error(404)
            request.send_response(200 if is_known else 401)
            request.send_header("WWW-Authenticate", 'Basic realm="camera"')
            request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            request.end_headers()
            self.camera.viewers.add(viewer)
            while is_known and generation == self.generation:
                data = pictures.get()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
                request.wfile.write(data if self.camera.is_bare else head.encode() + data + b"\r\n")
        except ConnectionError:
            pass
        finally:
            self.camera.viewers.discard(viewer)

    def drop_clients(self) -> None:
        self.generation += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--clip", "--codec", "--user", "--password"):
        parser.add_argument(name)
    for name in ("--port", "--fps"):
        parser.add_argument(name, type=int)
    for name in ("--digest", "--sound", "--http"):
        parser.add_argument(name, action="store_true")
    options = parser.parse_args()
    Gst.init(None)
    camera = Camera(options)
    server = Http(camera) if options.http else Rtsp(camera)
    threading.Thread(target=camera.play, daemon=True).start()
    camera.obey(server.drop_clients)
    # GStreamer's threads would hold up an orderly exit.
    os._exit(0)


if __name__ == "__main__":
    main()
