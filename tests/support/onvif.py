"""An ONVIF camera's web services on loopback, for the tests; `camera.rs` starts it.

Its clock is a day ahead. It prints its port, then `refused` for each wrong login, and ends when
standard input does. `tests/long/real-peers` checks it with a real client.
"""

import argparse
import base64
import hashlib
import re
import socket
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

WSDL = "http://www.onvif.org/ver10/{}/wsdl"
NAMESPACES = (
    'xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:tt="http://www.onvif.org/ver10/schema" '
    'xmlns:ter="http://www.onvif.org/ver10/error"'
)
REFUSAL = (
    "<s:Fault><s:Code><s:Value>s:Sender</s:Value><s:Subcode><s:Value>ter:NotAuthorized</s:Value></s:Subcode>"
    '</s:Code><s:Reason><s:Text xml:lang="en">No</s:Text></s:Reason></s:Fault>'
)
PROFILES = {"main": (1920, 1080), "sub": (640, 360), "tiny": (320, 180)}
GROUP = ("239.255.255.250", 3702)


def now() -> datetime:
    return datetime.now(UTC) + timedelta(days=1)


def tags(prefix: str, **values: object) -> str:
    return "".join(f"<{prefix}{name}>{value}</{prefix}{name}>" for name, value in values.items())


def profile(name: str, width: int, height: int) -> str:
    size = tags("tt:", Width=width, Height=height)
    encoder = tags("tt:", Name=name, UseCount=1, Encoding="H264", Resolution=size, Quality=1)
    encoder = f'<tt:VideoEncoderConfiguration token="e">{encoder}</tt:VideoEncoderConfiguration>'
    return f'<Profiles token="{name}_token">{tags("tt:", Name=name)}{encoder}</Profiles>'


class Handler(BaseHTTPRequestHandler):
    options: argparse.Namespace

    def do_POST(self) -> None:
        request = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        namespace, action = request.findall("{*}Body/*")[0].tag[1:].split("}")
        is_known = self.has_digest() if self.options.digest else self.has_token(request)
        if is_known or action == "GetSystemDateAndTime":
            answer = self.answer(action, request)
            return self.reply(200, f'<{action}Response xmlns="{namespace}">{answer}</{action}Response>')
        if is_known is not None:
            print("refused", flush=True)
        self.reply(401 if self.options.digest else 400, REFUSAL)

    def has_token(self, request: ElementTree.Element) -> bool | None:
        user, proof, nonce, created = (
            request.findtext(".//{*}" + name, "") for name in ("Username", "Password", "Nonce", "Created")
        )
        if not user:
            return None
        right = hashlib.sha1(base64.b64decode(nonce) + (created + self.options.password).encode()).digest()
        is_fresh = abs(datetime.fromisoformat(created) - now()) < timedelta(seconds=60)
        return user == self.options.user and base64.b64decode(proof) == right and is_fresh

    def has_digest(self) -> bool | None:
        said = dict(re.findall(r'(\w+)="?([^",]*)', self.headers.get("Authorization", "")))
        if not said:
            return None

        def digest(*parts: str) -> str:
            return hashlib.sha256(":".join(parts).encode()).hexdigest()

        login = digest(self.options.user, "r", self.options.password)
        return bool(
            said["response"] == digest(login, "n", said["nc"], said["cnonce"], "auth", digest("POST", self.path))
        )

    def answer(self, action: str, request: ElementTree.Element) -> str:
        media = f"http://{self.headers['Host']}/onvif/media"
        match action:
            case "GetSystemDateAndTime":
                at = now()
                time = tags("tt:", Hour=at.hour, Minute=at.minute, Second=at.second)
                utc = tags("tt:", Time=time, Date=tags("tt:", Year=at.year, Month=at.month, Day=at.day))
                clock = tags("tt:", DateTimeType="Manual", DaylightSavings="false", UTCDateTime=utc)
                return tags("", SystemDateAndTime=clock)
            case "GetServices" if not self.options.digest:
                version = tags("tt:", Major=2, Minor=0)
                return tags("", Service=tags("", Namespace=WSDL.format("media"), XAddr=media, Version=version))
            case "GetCapabilities":
                return tags("", Capabilities=tags("tt:", Media=tags("tt:", XAddr=media)))
            case "GetDeviceInformation":
                return tags("", Manufacturer="Mock", Model="One", FirmwareVersion=1, SerialNumber=1, HardwareId=1)
            case "GetProfiles":
                return "".join(profile(name, *size) for name, size in PROFILES.items())
            case "GetStreamUri":
                # Only the substream plays.
                is_sub = request.findtext(".//{*}ProfileToken") == "sub_token"
                return tags("", MediaUri=tags("tt:", Uri=escape(self.options.stream + ("" if is_sub else "-off"))))
        return ""

    def reply(self, status: int, body: str) -> None:
        data = f"<s:Envelope {NAMESPACES}><s:Body>{body}</s:Body></s:Envelope>".encode()
        self.send_response(status)
        if status == 401:
            self.send_header("WWW-Authenticate", 'Digest realm="r", nonce="n", qop="auth", algorithm=SHA-256')
        self.send_header("Content-Type", "application/soap+xml")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def announce(listener: socket.socket, port: int) -> None:
    scopes = "onvif://www.onvif.org/name/Front%20gate onvif://www.onvif.org/hardware/One"
    found = tags("", Scopes=scopes, XAddrs=f"http://127.0.0.1:{port}/onvif/device_service")
    while True:
        probe, sender = listener.recvfrom(65536)
        if "NetworkVideoTransmitter" in ElementTree.fromstring(probe).findtext(".//{*}Types", ""):
            listener.sendto(tags("", Envelope=tags("", ProbeMatch=found)).encode(), sender)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--stream", "--user", "--password"):
        parser.add_argument(name, required=True)
    parser.add_argument("--digest", action="store_true", help="HTTP Digest in place of WS-UsernameToken")
    parser.add_argument("--announce", action="store_true", help="answer multicast; only in a network namespace")
    Handler.options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    if Handler.options.announce:
        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.bind(GROUP)
        membership = socket.inet_aton(GROUP[0]) + socket.inet_aton("127.0.0.1")
        listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        threading.Thread(target=announce, args=(listener, server.server_port), daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
