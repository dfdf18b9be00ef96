"""Debian's docker-registry on loopback."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.request

import pytest
from support.programs import need
from support.server import free_port

MANIFEST_TYPES = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json"


class Registry:
    def __init__(self, port):
        self.host = f"127.0.0.1:{port}"

    def get(self, repository, kind, name):
        url = f"http://{self.host}/v2/{repository}/{kind}/{name}"
        with urllib.request.urlopen(urllib.request.Request(url, headers={"Accept": MANIFEST_TYPES})) as response:
            return json.load(response), response.headers["Docker-Content-Digest"]

    def digest(self, repository, tag):
        return self.get(repository, "manifests", tag)[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running_registry(folder, **configuration):
    need("docker-registry")
    port = free_port()
    folder.mkdir(parents=True, exist_ok=True)
    configuration |= {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    (folder / "config.yml").write_text(json.dumps(configuration))
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(["docker-registry", "serve", folder / "config.yml"], stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 30
        while not is_listening(port):
            assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.02)
        yield Registry(port)
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def registry(tmp_path):
    with running_registry(tmp_path / "registry") as running:
        yield running
