"""A seeded random sequence of edits, builds, runs, prunes, bounds and kills on one cache. Every build must give what a
build from an empty cache gives, and `verify` must call an output damaged exactly when it is."""

import errno
import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from support.images import SITE, ImageProject, Output, noise, snapshot
from support.sharing import EDITS, GatedServer, finish, overwrite, start

STEPS = int(os.environ.get("ENVBUILD_STEPS", 100))  # a thorough run takes 2000
SEED = int(os.environ.get("ENVBUILD_SEED", 0))
MANIFESTS = {"a": ["web==1.0"], "b": ["web==1.0", "withheld"], "c": ["web==2.0", "codec"], "d": ["codec", "withheld"]}
# All that a container needs: says that it has started, then prints the file that it is told to.
READER = r"""
#include <stdio.h>
int main(void) {
    char path[4096];
    if (puts("ready") < 0 || fflush(stdout) || scanf("%4095s", path) != 1 || !freopen(path, "r", stdin))
        return 1;
    for (int byte; (byte = getchar()) != EOF;)
        putchar(byte);
}
"""


def findings(report):
    return [(finding["code"], finding.get("file")) for finding in report["findings"]]


class Sequence:
    def __init__(self, project, server):
        self.project, self.envbuild, self.server = project, project.envbuild, server
        self.random = random.Random(SEED)
        self.outputs = {}  # a folder -> the manifest that it was built from
        self.jobs, self.right, self.duration = [], {}, 0.1
        for name, packages in MANIFESTS.items():
            keys = project.base.keys(pypi=server.url) | {"jit": False, "env": {"NAME": name}}
            project.write(packages=["reader", *packages], **keys).rename(project.folder / f"{name}.yaml")
            report = self.envbuild(*self.arguments(name, f"right/{name}"), "--cache", f"right/cache-{name}").json
            output = Output(project.folder / "right" / name).check()
            self.right[name] = output, snapshot(output.rootfs), findings(report)

    def arguments(self, name, folder):
        return ["build", f"{name}.yaml", "--static", "--json", "-o", folder]

    def choose(self, names=tuple(MANIFESTS)):
        return self.random.choice(names), self.project.folder / "out" / self.random.choice("xyz")

    def is_intact(self, folder):
        right, tree, _ = self.right[self.outputs[folder]]
        blobs = {digest: folder / "image/blobs" / digest.replace(":", "/") for digest in right.layers}
        return snapshot(folder / "rootfs") == tree and all(
            path.exists() and digest.endswith(hashlib.sha256(path.read_bytes()).hexdigest())
            for digest, path in blobs.items()
        )

    def accept(self, name, folder, printed, edited_since=False):
        right, _, right_findings = self.right[name]
        report = json.loads(printed)
        assert report["image"] == right.digest and right.digest in (folder / "image/index.json").read_text()
        self.outputs[folder] = name
        assert findings(report) == right_findings
        assert edited_since or self.is_intact(folder)

    def edit(self, edits=(*EDITS, Path.unlink)):
        """Of a file that a build shares, or of the cache's own name for it."""
        folder = self.random.choice(sorted(self.outputs))
        layers = [
            folder / "image/blobs" / name.replace(":", "/") for name in self.right[self.outputs[folder]][0].layers
        ]
        paths = self.random.choice(
            [
                sorted((folder / "rootfs" / SITE).glob("*/data*")),
                sorted((folder / "rootfs" / SITE).glob("*/data*")),
                layers,
                sorted(self.project.cache.glob("derived/*/*/*")) + sorted(self.project.cache.glob("blobs/*")),
                sorted(self.project.cache.glob("folded/*/*")),
            ]
        )
        path = self.random.choice(paths) if paths else None
        edit = self.random.choice(edits)
        if path and path.is_file() and not (edit is EDITS[2] and "/rootfs/" not in str(path)):
            try:
                edit(path)
            except OSError as error:
                assert error.errno == errno.ETXTBSY, error  # a job runs that program

    def build(self):
        name, folder = self.choose()
        started = time.monotonic()
        printed = self.envbuild(*self.arguments(name, folder)).stdout
        self.duration = time.monotonic() - started
        self.accept(name, folder, printed)

    def two_builds(self):
        pairs = [(self.choose()[0], self.project.folder / "out" / folder) for folder in self.random.sample("xyz", 2)]
        builds = [start(self.envbuild, *self.arguments(*pair)) for pair in pairs]
        for pair, build in zip(pairs, builds, strict=True):
            self.accept(*pair, finish(build)[0])

    def edit_during_a_download(self):
        for index in self.project.cache.glob("derived/units/*/index"):
            if b"/withheld/" in index.read_bytes():
                shutil.rmtree(index.parent)
        wheel = next(self.project.index.root.glob("withheld/*.whl"))
        for area in ("blobs", "partial"):
            (self.project.cache / area / hashlib.sha256(wheel.read_bytes()).hexdigest()).unlink(missing_ok=True)
        name, folder = self.choose("bd")
        with self.server.holding(self.envbuild, *self.arguments(name, folder)) as build:
            self.edit()
        self.accept(name, folder, finish(build)[0])

    def start_and_wait_a_moment(self, name, folder):
        build = start(self.envbuild, *self.arguments(name, folder))
        time.sleep(self.random.uniform(0, self.duration))
        return build

    def edit_at_any_moment(self):
        """One that comes after the build's last check is an edit to its output, too."""
        name, folder = self.choose()
        others = [other for other in sorted(self.outputs) if other != folder]
        paths = [path for other in others for path in sorted((other / "rootfs" / SITE).glob("*/data*"))]
        build = self.start_and_wait_a_moment(name, folder)
        if paths:
            overwrite(self.random.choice(paths))
        self.accept(name, folder, finish(build)[0], edited_since=True)

    def kill(self):
        name, folder = self.choose()
        build = self.start_and_wait_a_moment(name, folder)
        build.send_signal(self.random.choice([signal.SIGKILL, signal.SIGINT]))
        build.communicate(timeout=120)
        if folder.exists():
            index = (folder / "image/index.json").read_text()
            self.outputs[folder] = name if self.right[name][0].digest in index else self.outputs[folder]
            assert self.right[self.outputs[folder]][0].digest in index

    def prune(self):
        flags = self.random.choice([[], ["--derived"], ["--max-size", f"{self.random.randrange(12_000)}kB"]])
        self.envbuild("cache", "prune", *flags)

    def bound(self):
        """From now on every command keeps to this one."""
        self.envbuild.env["ENVBUILD_CACHE_MAX_SIZE"] = self.random.choice(["0", "0", "8MB", "off"])

    def check(self):
        self.envbuild("cache", "check")
        assert self.envbuild("cache", "check", "--json").json["damaged"] == 0

    def verify(self):
        folder = self.random.choice(sorted(self.outputs))
        report = self.envbuild("verify", folder, "--static", "--json", status=None).json
        assert any(code == "damaged-build" for code, _ in findings(report)) != self.is_intact(folder)

    def run(self):
        """Starts a job, and ends an older one, whose tree has often been replaced since."""
        folder = self.random.choice(sorted(self.outputs))
        job = start(self.envbuild, "run", folder, "--", f"/{SITE}/reader/program")
        assert job.stdout.readline() == "ready\n", job.communicate()
        self.jobs.append((job, (folder / "rootfs/etc/envbuild/manifest.yaml").read_text()))
        self.end_jobs(keep=2)

    def end_jobs(self, keep):
        while len(self.jobs) > keep:
            job, manifest = self.jobs.pop(0)
            assert finish(job, "/etc/envbuild/manifest.yaml\n")[0] == manifest


WEIGHTS = {
    Sequence.edit: 28,
    Sequence.build: 22,
    Sequence.two_builds: 4,
    Sequence.edit_during_a_download: 6,
    Sequence.edit_at_any_moment: 6,
    Sequence.kill: 8,
    Sequence.prune: 6,
    Sequence.bound: 5,
    Sequence.check: 3,
    Sequence.verify: 9,
    Sequence.run: 8,
}


def test_a_random_sequence(envbuild, tiny_base, namespaces):
    project = ImageProject(envbuild, tiny_base)
    reader = project.folder / "reader"
    subprocess.run(["cc", "-static", "-s", "-x", "c", "-", "-o", reader], input=READER, text=True, check=True)
    project.index.add("reader", files={"reader/program": reader.read_bytes()}, executable=["reader/program"])
    for name, version in ("web", "1.0"), ("web", "2.0"), ("codec", "1.0"):
        files = {f"{name}/data-{size}": noise(size, name + version) for size in (900, 60_000)}
        if name == "codec":  # large enough to be kept in its layer
            files["codec/data-large"] = random.Random(0).randbytes(4_300_000)
        project.index.add(name, version, files=files)
    project.index.add("withheld", files={"withheld/data": noise(100)})

    with GatedServer(project.index.root) as server:
        sequence = Sequence(project, server)
        steps = [Sequence.build, *random.Random(SEED).choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS - 1)]
        try:
            for number, step in enumerate(steps):
                print(number, step.__name__)
                step(sequence)
        finally:
            sequence.end_jobs(keep=0)
        sequence.build()
    print(Counter(step.__name__ for step in steps))
    assert not list(project.folder.glob("out/.envbuild-*")) and not list(project.cache.glob("tmp/*"))
