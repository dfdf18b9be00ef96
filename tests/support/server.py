"""A loopback web server that serves a folder, logs what it is asked, and misbehaves as scripted.

with Server(folder) as server:
    server.script("*.whl", Status(503), Cut(100))   # the first two requests; later ones go well
    server.always("/private/*", Redirect(other.url + "/file"))
    ... server.url, server.requests, server.sent("*.whl")
"""

import base64
import hashlib
import html
import mimetypes
import re
import socket
import ssl
import threading
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

CHUNK = 1 << 18


@dataclass
class Delay:
    """Waits before answering."""

    seconds: float


@dataclass
class Stall:
    """Sends this many bytes of the body, then nothing until the server stops."""

    after: int = 0


@dataclass
class Cut:
    """Sends this many bytes of the body, then hangs up."""

    after: int = 0


class Trickle:
    """Sends the body slowly, until the server's `hurry` is set."""


class WrongBytes:
    """Sends a body of the right length with its first byte changed."""


class IgnoreRange:
    """Sends the whole file whatever range was asked for."""


@dataclass
class Status:
    """Answers with this status: Status(429, {"Retry-After": "1"})."""

    code: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""


def Redirect(location, code=302):
    return Status(code, {"Location": location})


@dataclass
class Request:
    method: str
    path: str  # decoded, without the query
    target: str  # as it was sent
    headers: dict  # names in lower case
    body: bytes = b""
    status: int = 0
    sent: int = 0  # bytes of the answer's body


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def answer(self):
        server = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        self.entry = Request(self.command, unquote(urlsplit(self.path).path), self.path, headers, body)
        self.fault = server.next_fault(self.entry)
        if isinstance(self.fault, Delay):
            server.stopping.wait(self.fault.seconds)
        if server.authorization and headers.get("authorization") != server.authorization:
            self.send_bytes(Status(401, {"WWW-Authenticate": 'Basic realm="test"'}))
        elif isinstance(self.fault, Status):
            self.send_bytes(self.fault)
        else:
            self.send_path(server.folder / self.entry.path.lstrip("/"))

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def send_path(self, path):
        if ".." in path.parts or not path.exists():
            self.send_bytes(Status(self.server.missing))
        elif path.is_file():
            self.send_file(path)
        elif not self.entry.path.endswith("/"):
            self.send_bytes(Redirect(quote(self.entry.path) + "/", 301))
        elif (path / "index.html").exists():
            self.send_file(path / "index.html")
        elif self.server.listings:
            names = sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir())
            links = "".join(f'<a href="{quote(name)}">{html.escape(name)}</a>\n' for name in names)
            self.send_bytes(Status(200, {"Content-Type": "text/html"}, links.encode()))
        else:
            self.send_bytes(Status(self.server.missing))

    def send_file(self, path):
        size = path.stat().st_size
        headers = {"Content-Type": mimetypes.guess_type(path)[0] or "application/octet-stream"}
        if self.server.etags:
            headers["ETag"] = f'"{hashlib.sha256(path.read_bytes()).hexdigest()}"'
            if self.entry.headers.get("if-none-match") == headers["ETag"]:
                return self.send_bytes(Status(304))
        code, start, end = 200, 0, size
        if self.server.ranges and not isinstance(self.fault, IgnoreRange):
            headers["Accept-Ranges"] = "bytes"
            if asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.entry.headers.get("range", "")):
                code, start, end = 206, int(asked[1]), min(size, int(asked[2] or size) + 1)
                if start >= size:
                    return self.send_bytes(Status(416, {"Content-Range": f"bytes */{size}"}))
                headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        with path.open("rb") as file:
            file.seek(start)
            self.send(code, headers, end - start, (file.read(min(CHUNK, end - at)) for at in range(start, end, CHUNK)))

    def send_bytes(self, status):
        self.send(status.code, status.headers, len(status.body), [status.body] if status.body else [])

    def send(self, code, headers, length, chunks):
        self.entry.status = code
        self.send_response(code)
        for name, value in {**headers, "Content-Length": length}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        limit = self.fault.after if isinstance(self.fault, (Cut, Stall)) else length
        for chunk in chunks:
            if isinstance(self.fault, WrongBytes) and not self.entry.sent:
                chunk = bytes([chunk[0] ^ 0xFF]) + chunk[1:]
            chunk = chunk[: limit - self.entry.sent]
            self.entry.sent += len(chunk)
            self.wfile.write(chunk)
            if isinstance(self.fault, Trickle):
                self.server.hurry.wait(0.2)
        if isinstance(self.fault, Stall):
            self.server.stopping.wait()
        self.close_connection |= limit < length


class Server(ThreadingHTTPServer):
    """`login` is "user:password"; `missing` the status for absent files, `certificate` a PEM file with its key."""

    request_queue_size = 128

    def __init__(self, folder, *, ranges=True, etags=False, listings=True, missing=404, login=None, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.missing = Path(folder), missing
        self.ranges, self.etags, self.listings = ranges, etags, listings
        self.authorization = login and "Basic " + base64.b64encode(login.encode()).decode()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.stopping, self.hurry = threading.Event(), threading.Event()
        self.mutex = threading.Lock()
        self.scripts, self.standing = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.hurry.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def script(self, pattern, *faults):
        """Each of the next requests whose path fits the glob meets one fault; None lets one through."""
        self.scripts.append((pattern, list(faults)))

    def always(self, pattern, fault):
        self.standing.append((pattern, fault))

    def heal(self):
        self.scripts, self.standing = [], []

    def next_fault(self, request):
        with self.mutex:
            self.requests.append(request)
            for pattern, faults in self.scripts:
                if faults and fnmatchcase(request.path, pattern):
                    return faults.pop(0)
            return next((fault for pattern, fault in self.standing if fnmatchcase(request.path, pattern)), None)

    def asked(self, pattern="*"):
        return [request for request in self.requests if fnmatchcase(request.path, pattern)]

    def sent(self, pattern="*"):
        return sum(request.sent for request in self.asked(pattern))


def free_port():
    """For a server that cannot be told to choose its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
