"""Whatever happens to a build, the earlier output and lock stay whole and the next run gives the right digest."""

import itertools
import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.images import ImageProject, Output, noise, snapshot
from support.server import Cut, Redirect, Server, Stall, Status, WrongBytes

DISK = NETWORK = 4
KILLS = int(os.environ.get("ENVBUILD_KILLS", 20))  # a thorough run takes 200


class Upgrade:
    """A finished build of web 1.0, whose manifest now asks for web 2.0 and so needs a new lock and a new output."""

    def __init__(self, project, server):
        self.project, self.server, self.folder = project, server, project.folder
        self.lock = self.folder / "env.lock"
        self.old, self.old_lock = self.build_version("1.0", "old")
        shutil.copytree(project.cache, self.folder / "old-cache")
        self.new, self.new_lock = self.build_version("2.0", "new")
        self.trees = {output.digest: snapshot(output.rootfs) for output in (self.old, self.new)}
        self.command = [project.envbuild.binary, *project.arguments("-q", output="builds/out")]

    def build_version(self, version, output):
        self.project.index.add("web", version, files={"web/data": noise(600_000, version), "web/__init__.py": ""})
        keys = self.project.base.keys(pypi=self.server.url)
        return self.project.build(packages=[f"web=={version}"], output=output, **keys).check(), self.lock.read_bytes()

    def reset(self, cold=False):
        for name in ("builds", "cache"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        subprocess.run("mkdir builds && cp -al old builds/out", shell=True, cwd=self.folder, check=True)
        if not cold:
            subprocess.run(["cp", "-a", "old-cache", "cache"], cwd=self.folder, check=True)
        self.lock.write_bytes(self.old_lock)

    def start(self, *flags, **env):
        env = self.project.envbuild.env | env
        # A suite started in the background inherits an ignored SIGINT.
        return subprocess.Popen(
            [*self.command, *flags],
            env=env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *flags, **env):
        process = self.start(*flags, **env)
        message = process.communicate(timeout=120)[1]
        return process.returncode, message

    def in_namespace(self, script):
        command = ["unshare", "-Urm", "sh", "-c", script]
        return subprocess.run(command, cwd=self.folder, env=self.project.envbuild.env, capture_output=True, text=True)

    def whole_output(self, parent="builds"):
        assert self.lock.read_bytes() in (self.old_lock, self.new_lock)
        output = Output(self.folder / parent / "out")
        assert snapshot(output.rootfs) == self.trees[output.digest]
        assert all(output.blob(digest) for digest in output.layers)
        assert output.digest in (output.folder / "report.json").read_text()
        return output.digest

    def assert_next_run_succeeds(self):
        status, message = self.run()
        assert status == 0, message
        assert self.whole_output() == self.new.digest and self.lock.read_bytes() == self.new_lock
        assert os.listdir(self.folder / "builds") == ["out"]
        assert not list(self.project.cache.glob("tmp/*"))


@pytest.fixture
def upgrade(envbuild, tiny_base):
    project = ImageProject(envbuild, tiny_base)
    with Server(project.index.root) as server:
        yield Upgrade(project, server)


@pytest.fixture(scope="session")
def failing_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("fault") / "failing_disk.so"
    source = Path(__file__).with_name("failing_disk.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    sanitizer = ":".join(filter(None, [os.environ.get("ASAN_OPTIONS"), "verify_asan_link_order=0"]))
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}


@pytest.mark.parametrize("onward", [{}, {"FAIL_ONWARD": "1"}], ids=["once", "onward"])
@pytest.mark.parametrize("call", ["write", "sync", "rename"])
def test_each_call_failing_in_turn(upgrade, failing_disk, call, onward):
    failures = 0
    # Failing onward differs from failing once only in the cleanup, which neighbouring writes share.
    for number in itertools.count(1, 4 if onward and call == "write" else 1):
        upgrade.reset()
        status, message = upgrade.run("-j", "1", **failing_disk, **onward, FAIL_CALL=call, FAIL_AT=str(number))
        if "[fault]" not in message:
            break
        # Failing to keep something that can be worked out again is no error.
        assert upgrade.whole_output() == (upgrade.old if status else upgrade.new).digest, message
        if status:
            failures += 1
            assert status == DISK and "No space left on device" in message and f"'{upgrade.folder}/" in message, message
        upgrade.assert_next_run_succeeds()
    assert status == 0 and failures > 0


def test_a_filesystem_without_hard_links(upgrade, failing_disk):
    upgrade.reset()
    status, message = upgrade.run(**failing_disk, FAIL_CALL="link", FAIL_AT="1", FAIL_ONWARD="1")
    assert status == 0 and "[fault]" in message and upgrade.whole_output() == upgrade.new.digest


@pytest.mark.parametrize("size", ["64k", "400k", "1500k"])
def test_a_full_cache_disk(upgrade, namespaces, size):
    upgrade.reset(cold=True)
    upgrade.project.cache.mkdir()
    build = shlex.join(map(str, upgrade.command))
    script = f"""mount -t tmpfs -o size={size} tmpfs cache || exit
                 {build}; echo $?; cp builds/out/image/index.json between.json
                 mount -o remount,size=200m cache && {build} >&2"""
    done = upgrade.in_namespace(script)
    assert (done.returncode, done.stdout) == (0, f"{DISK}\n") and "No space left on device" in done.stderr, done.stderr
    assert upgrade.old.digest in (upgrade.folder / "between.json").read_text()
    assert upgrade.whole_output() == upgrade.new.digest


@pytest.mark.parametrize("room", ["size=$((used + 8))k", "size=$((used + 400))k", "size=$((used + 1500))k", "inodes"])
def test_a_full_output_disk(upgrade, namespaces, room):
    """The disk exists only in the namespace, so what it holds after each build is copied out."""
    upgrade.reset()
    build = shlex.join(map(str, upgrade.command))
    room = room.replace("inodes", "nr_inodes=$((inodes + 20))")
    script = f"""mount -t tmpfs -o size=200m,nr_inodes=100k tmpfs builds && cp -a old builds/out || exit
                 used=$(df -k --output=used builds | tail -n 1) inodes=$(df --output=iused builds | tail -n 1)
                 mount -o remount,{room} builds || exit
                 {build}; echo $?; cp -a builds when-full
                 mount -o remount,size=200m,nr_inodes=100k builds && {build} >&2 && cp -a builds with-room"""
    done = upgrade.in_namespace(script)
    assert (done.returncode, done.stdout) == (0, f"{DISK}\n") and "No space left on device" in done.stderr, done.stderr
    assert f"'{upgrade.folder}/builds" in done.stderr
    for copy, expected in ("when-full", upgrade.old), ("with-room", upgrade.new):
        assert os.listdir(upgrade.folder / copy) == ["out"] and upgrade.whole_output(copy) == expected.digest


@pytest.mark.parametrize(
    "pattern, fault, cause",
    [
        ("*.whl", Cut(), "web-2.0"),
        ("*.whl", Stall(), "stalled"),
        ("*.whl", WrongBytes(), "wrong hash"),
        ("*.whl", Status(429, {"Retry-After": "86400"}), "HTTP 429"),
        ("/web/", Status(503), "HTTP 503"),
        ("/web/", Redirect("/web/"), "loop"),
    ],
    ids=["cut", "stalled", "wrong", "429", "503", "loop"],
)
def test_a_failing_server(upgrade, pattern, fault, cause):
    upgrade.reset()
    upgrade.server.always(pattern, fault)
    status, message = upgrade.run(**{"ENVBUILD_HTTP_TIMEOUT": "0.3"} if isinstance(fault, Stall) else {})
    assert status == NETWORK and cause in message, message
    assert upgrade.whole_output() == upgrade.old.digest
    upgrade.server.heal()
    upgrade.assert_next_run_succeeds()


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_download(upgrade, interruption):
    upgrade.reset()
    upgrade.lock.write_bytes(upgrade.new_lock)
    asked = len(upgrade.server.asked("*.whl"))
    upgrade.server.script("*.whl", Stall(1000))
    process = upgrade.start()
    while len(upgrade.server.asked("*.whl")) == asked and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(interruption)
    process.communicate(timeout=30)
    assert process.returncode in (-interruption, 128 + interruption)
    assert upgrade.whole_output() == upgrade.old.digest
    upgrade.assert_next_run_succeeds()


@pytest.mark.parametrize("interruption, rounds", [(signal.SIGKILL, KILLS), (signal.SIGINT, KILLS // 4)])
def test_a_signal_at_random_moments(upgrade, interruption, rounds):
    upgrade.reset(cold=True)
    started = time.monotonic()
    upgrade.run()
    duration, moments, hits = time.monotonic() - started, random.Random(0), 0
    while hits < rounds:
        upgrade.reset(cold=True)
        process = upgrade.start()
        time.sleep(moments.uniform(0, duration))
        process.send_signal(interruption)
        process.communicate(timeout=30)
        if process.returncode == 0:
            duration *= 0.95
            continue
        hits += 1
        upgrade.whole_output()
        upgrade.assert_next_run_succeeds()


def test_eight_builds_share_one_cache(upgrade):
    upgrade.reset(cold=True)
    upgrade.server.requests.clear()
    project = upgrade.project
    commands = [[project.envbuild.binary, *project.arguments("-q", output=f"out{number}")] for number in range(8)]
    builds = [subprocess.Popen(command, env=project.envbuild.env, stdout=subprocess.DEVNULL) for command in commands]
    assert [build.wait(timeout=120) for build in builds] == [0] * 8
    assert {Output(upgrade.folder / f"out{number}").check().digest for number in range(8)} == {upgrade.new.digest}
    assert len([request for request in upgrade.server.asked("*.whl") if "range" not in request.headers]) == 1
    assert upgrade.lock.read_bytes() == upgrade.new_lock


def test_eight_builds_share_one_output(upgrade):
    upgrade.reset(cold=True)
    builds = [upgrade.start() for _ in range(8)]
    messages = [build.communicate(timeout=120)[1] for build in builds]
    assert [build.returncode for build in builds] == [0] * 8, messages
    assert upgrade.whole_output() == upgrade.new.digest
    upgrade.assert_next_run_succeeds()
