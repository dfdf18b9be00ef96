"""Serves a folder on loopback, with sendfile so that the server takes little from what is being measured."""

from __future__ import annotations

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

PROJECT_PAGE = "index.json"
PAGE_TYPES = {PROJECT_PAGE: "application/vnd.pypi.simple.v1+json", "index.html": "text/html"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def begin_answer(self, size: int, found: bool) -> tuple[int, int]:
        """Returns the bytes to send."""
        asked = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not (found and asked):
            self.send_response(200 if found else 404)
            self.send_header("Accept-Ranges", "bytes")
            return 0, size
        first, last = asked.groups()
        start = int(first) if first else max(0, size - int(last))
        end = min(size, int(last) + 1) if first and last else size
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        return start, end

    def do_GET(self) -> None:
        time.sleep(self.server.delay)
        path = self.server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        if path.is_dir():
            path /= PROJECT_PAGE if (path / PROJECT_PAGE).exists() else "index.html"
        found = ".." not in path.parts and path.is_file()
        size = path.stat().st_size if found else 0
        start, end = self.begin_answer(size, found)
        self.send_header("Content-Type", PAGE_TYPES.get(path.name, "application/octet-stream"))
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        if end > start and self.command == "GET":
            with path.open("rb") as file:
                self.connection.sendfile(file, start, end - start)

    do_HEAD = do_GET


class Server(ThreadingHTTPServer):
    """Runs until the process ends. Every answer waits `delay` seconds."""

    request_queue_size = 256

    def __init__(self, folder: Path, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.delay = folder, delay
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()
