"""The cache's bound drops what is least recently used, and nothing that an existing build needs."""

import json
import os
import platform
import shutil
import subprocess
import time

import pytest
from support.elf import Library
from support.images import SITE, ImageProject, Output, noise
from support.sharing import GatedServer, finish, in_namespace, overwrite
from support.source_projects import BACKEND, project_files
from support.trees import EXTENSION

BOUND = "ENVBUILD_CACHE_MAX_SIZE"
DAY = 86400
NATIVE = f"cp311-cp311-linux_{platform.machine()}"


class Bounded(ImageProject):
    """Each build has one package of its own name, from a server, so that --offline cannot fetch it."""

    def manifest_of(self, name, **keys):
        if not (self.index.root / name).exists():
            self.index.add(name, files={f"{name}/data": noise(400_000, name)})
        keys = self.base.keys(pypi=self.server.url) | {"jit": False, "packages": [name]} | keys
        return self.write(**keys).rename(self.folder / f"{name}.yaml")

    def make(self, name, *flags, bound="off", output=None, **keys):
        output = output or f"out/{name}"
        arguments = self.manifest_of(name, **keys), "--no-verify", "-o", output, *flags
        return Output(self.folder / output, self.envbuild(*arguments, env={BOUND: bound}).stderr)

    def squeeze(self):
        """Grows the cache under a bound of nothing."""
        self.squeezes += 1
        return self.make("other", bound="0", env={"NUMBER": str(self.squeezes)}).log

    def download(self, name):
        packages = json.loads((self.folder / f"{name}.lock").read_text())["packages"]
        return self.cache / "blobs" / next(package["sha256"] for package in packages if package["name"] == name)

    def unpacked(self, name):
        return any(f"/{name}/".encode() in index.read_bytes() for index in self.cache.glob("derived/units/*/index"))

    def has(self, name):
        assert self.download(name).exists() == self.unpacked(name)
        return self.unpacked(name)

    def shown(self, **env):
        return self.envbuild("cache", "--json", env=env).json

    def states(self):
        return {os.path.basename(keeper["path"] or ""): keeper["state"] for keeper in self.shown()["kept_for"]}

    def age(self, pattern, days):
        paths = list(self.cache.glob(pattern))
        assert paths
        for path in paths:
            os.utime(path, (time.time() - days * DAY,) * 2)


def bounded(envbuild, base):
    project = Bounded(envbuild, base)
    project.index.root.mkdir(exist_ok=True)
    with GatedServer(project.index.root) as project.server:
        project.squeezes = 0
        yield project


@pytest.fixture
def project(envbuild, tiny_base):
    yield from bounded(envbuild, tiny_base)


@pytest.fixture
def runnable(envbuild, runnable_base, namespaces):
    yield from bounded(envbuild, runnable_base)


def test_the_least_recently_used_goes_first(project):
    for name in "first", "second", "third", "first", "last":
        project.make(name, output="out/one")
    bound = project.shown()["bytes"] - 1
    assert "no build needs" in project.make("last", output="out/one", bound=bound).log
    assert project.shown()["bytes"] <= bound
    assert not project.unpacked("second") and project.has("first") and project.has("last")


def test_a_build_is_repaired_and_locked_again_offline_under_any_bound(project):
    project.make("web")
    built = project.make("web")  # a warm build reads no download and no index page
    project.make("gone")
    shutil.rmtree(project.folder / "out/gone")
    project.squeeze()
    assert project.has("web") and not project.has("gone")
    shown = project.shown()
    assert shown["kept_bytes"] == shown["bytes"] and project.states() == {"web": "present", "other": "present"}

    overwrite(built.rootfs / SITE / "web/data")
    (project.folder / "web.lock").unlink()
    assert project.make("web", "--offline", bound="0").check().digest == built.digest


def test_a_download_that_lives_in_its_layer_stays_and_counts_once(project):
    project.index.add("large", files={"large/data": noise(10 << 20)})
    built = project.make("large")
    project.squeeze()
    assert list(project.cache.glob("folded/*"))
    on_disk = subprocess.run(["du", "-sB1", project.cache], capture_output=True, check=True).stdout.split()[0]
    assert abs(project.shown()["bytes"] - int(on_disk)) < 1 << 20
    overwrite(built.rootfs / SITE / "large/data")
    assert project.make("large", "--offline", bound="0").check().digest == built.digest
    shutil.rmtree(built.folder)
    project.squeeze()
    assert not list(project.cache.glob("folded/*")) and not project.unpacked("large")


def test_builds_that_exceed_the_bound_are_mentioned_once(project):
    assert "more than its bound" in project.squeeze()
    assert "more than its bound" not in project.squeeze()
    project.make("web", bound="1GB")
    assert "more than its bound" in project.squeeze()


def test_a_warm_build_does_not_measure_the_cache(project):
    project.envbuild.env["ENVBUILD_DEBUG"] = "1"
    project.make("gone", output="out/web")
    assert "measuring the cache" in project.make("web", bound="0").log
    assert "measuring the cache" not in project.make("web", bound="0").log


def test_moved_copied_and_replaced_builds(project, envbuild):
    for name in "moved", "copied", "replaced", "rootfs":
        project.make(name)
    (project.folder / "far/away").mkdir(parents=True)
    (project.folder / "out/moved").rename(project.folder / "far/away/renamed")
    shutil.copytree(project.folder / "out/copied", project.folder / "far/copy", symlinks=True)
    envbuild("verify", "far/copy", "--static")
    shutil.rmtree(project.folder / "out/copied")
    shutil.rmtree(project.folder / "out/rootfs/image")
    project.make("new", output="out/replaced")
    project.squeeze()
    assert all(map(project.has, ["moved", "copied", "rootfs", "new"])) and not project.has("replaced")
    assert project.states()["moved"] == "moved"
    shutil.rmtree(project.folder / "far")
    project.squeeze()
    assert not project.has("moved") and not project.has("copied")


def test_a_rebuild_keeps_what_its_promoted_build_needs(project, envbuild):
    envbuild("rebuild", project.manifest_of("web"), "--static")
    project.squeeze()
    assert project.has("web") and project.states() == {"web": "present", "other": "present"}


def test_a_moved_build_outlasts_the_pruning_of_its_links(project, envbuild):
    project.make("web")
    project.make("gone")
    shutil.rmtree(project.folder / "out/gone")
    (project.folder / "far").mkdir()
    (project.folder / "out/web").rename(project.folder / "far/away")
    envbuild("cache", "prune", "--derived")
    project.squeeze()
    assert project.download("web").exists() and not project.download("gone").exists()


def test_the_users_own_files_in_the_cache_stay(project, envbuild):
    names = ["builds/notes", "sizes", "derived/tables/a.csv", "derived/images/a.png", "derived/logs/train.log"]
    names += ["derived/facts/a.txt", "facts/cats/a.txt", "tmp/a", "blobs/a", "folded/a"]
    for name in names:
        (project.cache / name).parent.mkdir(parents=True, exist_ok=True)
        (project.cache / name).write_text("mine")
        project.age(name, 100)
    project.squeeze()
    envbuild("cache", "prune", "--max-size", "0")
    assert {(project.cache / name).read_text() for name in names} == {"mine"}


def test_builds_on_another_filesystem(project, envbuild, namespaces):
    for name in "kept", "renamed", "deleted", "other":
        project.manifest_of(name)
    script = f"""set -e; mkdir disk; mount -t tmpfs tmpfs disk
                 for name in kept renamed deleted; do $envbuild $name.yaml --no-verify -o disk/$name/out/a; done
                 mv disk/renamed disk/now; rm -r disk/deleted/out
                 {BOUND}=0 $envbuild other.yaml --no-verify -o out/other"""
    done = in_namespace(envbuild, script)
    assert done.returncode == 0, done.stderr
    assert project.has("kept") and project.has("renamed") and not project.has("deleted")

    project.squeeze()  # the disk is not mounted here
    project.age("builds/*.away", 89)
    project.squeeze()
    assert project.has("kept") and project.states()["a"] == "unreachable"
    project.age("builds/*.away", 91)
    project.squeeze()
    assert not project.has("kept")


def test_a_build_on_another_machines_disk(project, envbuild, namespaces):
    for name in "web", "other":
        project.manifest_of(name)
    script = f"""set -e; mkdir disk; mount -t tmpfs tmpfs disk
                 unshare -u sh -c 'python3 -c "import socket; socket.sethostname(\\"node2\\")"
                                   $envbuild web.yaml --no-verify -o disk/web'
                 rm -r disk/web
                 {BOUND}=0 $envbuild other.yaml --no-verify -o out/other"""
    done = in_namespace(envbuild, script)
    assert done.returncode == 0 and project.has("web"), done.stderr


def test_builds_of_a_version_that_recorded_nothing(project):
    project.make("old")
    shutil.rmtree(project.cache / "builds")
    (project.cache / "in-use").unlink()
    project.make("gone")
    shutil.rmtree(project.folder / "out/gone")
    project.squeeze()
    assert project.has("old") and not project.has("gone") and project.states()[""] == "unrecorded"

    project.age("builds/earlier", 91)
    project.squeeze()
    assert project.has("old")
    shutil.rmtree(project.folder / "out/old")
    project.squeeze()
    assert not project.has("old")


def test_downloads_from_before_the_records_stay_without_a_link(project):
    project.make("old")
    shutil.rmtree(project.cache / "builds")
    shutil.rmtree(project.folder / "out/old")
    (project.cache / "in-use").unlink()
    project.squeeze()
    assert project.download("old").exists() and not project.unpacked("old")


def test_a_download_from_before_the_records_keeps_its_age_through_folding(project, envbuild):
    project.index.add("large", files={"large/data": noise(10 << 20)})
    project.make("large")
    shutil.rmtree(project.cache / "builds")
    (project.cache / "in-use").unlink()
    envbuild("cache", "prune", "--derived")
    shutil.rmtree(project.make("large").folder)
    project.squeeze()
    assert list(project.cache.glob("folded/*"))


def test_a_torn_record_keeps_the_build(project):
    project.make("web")
    os.truncate(next(project.cache.glob("builds/*")), 100)
    (project.cache / "envbuild-sizes").write_bytes(b"\0 torn\n\n12")
    project.squeeze()
    assert project.has("web")


def test_what_was_fetched_stays(project, envbuild):
    envbuild("lock", project.manifest_of("web"))
    envbuild("fetch", "web.lock", env={BOUND: "0"})
    project.squeeze()
    assert project.states()["web.lock"] == "fetched"
    envbuild("fetch", "web.lock", "--to", "carried")
    project.make("web", "--offline", bound="0")

    project.make("other", "--cache", "carried", bound="0")
    project.make("web", "--cache", "carried", "--offline", output="out/there")


def test_offline_no_download_goes(project):
    project.make("other")
    project.make("gone", output="out/other")
    project.make("other", "--offline", bound="0")
    assert project.download("gone").exists() and not project.unpacked("gone")


def test_the_bound_and_prune_take_effect_beside_a_running_build(project, envbuild):
    project.make("shared", output="out/other")
    project.make("gone", output="out/other")
    project.index.add("withheld")
    manifest = project.manifest_of("shared", packages=["shared", "withheld"])
    envbuild("lock", manifest)
    with project.server.holding(envbuild, manifest, "--no-verify", "-o", "out/slow") as build:
        for name in "killed", "recent":
            (project.cache / f"tmp/.envbuild-{name}/build").mkdir(parents=True)
        project.age("tmp/.envbuild-killed", 2)
        project.squeeze()
        assert [path.name for path in project.cache.glob("tmp/.envbuild-*")] == [".envbuild-recent"]
        assert project.has("shared") and not project.has("gone")
        assert "running commands may use" in envbuild("cache", "prune", "--max-size", "0", timeout=60).stderr
        assert project.has("shared") and not project.has("other")
    assert "starting again" not in finish(build)[1]
    Output(project.folder / "out/slow").check()


def test_a_failed_build_keeps_its_downloads_for_the_next_attempt(project, envbuild):
    broken = project.index.add("wrong")
    manifest = project.manifest_of("web", packages=["web", "wrong"])
    envbuild("lock", manifest)
    broken.write_bytes(b"x" * broken.stat().st_size)
    envbuild(manifest, "--no-verify", "-j", "1", env={BOUND: "0"}, status=4)
    assert project.has("web")


def test_prune_unused_and_the_setting(project, envbuild):
    project.make("gone", output="out/web")
    project.make("web")
    assert project.has("gone")
    assert envbuild("cache", "prune", "--unused", "--json").json["bytes"] > 400_000
    assert project.has("web") and not project.has("gone")

    assert project.shown()["max_is_default"] and 0 < project.shown()["max_bytes"] <= 30e9
    assert project.shown(**{BOUND: "2GiB"})["max_bytes"] == 2 << 30
    assert project.shown(**{BOUND: "off"})["max_bytes"] is None
    assert "kept for builds" in envbuild("cache").stdout
    for command in ["cache"], ["web.yaml"]:
        assert f"{BOUND} needs a size" in envbuild(*command, env={BOUND: "lots"}, status=2).stderr


def test_the_default_is_a_fifth_of_a_small_disk(envbuild, namespaces):
    done = in_namespace(envbuild, "mkdir cache && mount -t tmpfs -o size=100m tmpfs cache && $envbuild cache --json")
    assert json.loads(done.stdout)["max_bytes"] == 20 << 20


def test_built_wheels_and_steps_stay_with_their_build_and_then_go_last(runnable, envbuild):
    runnable.index.add("backend", files={"backend.py": BACKEND})
    runnable.index.add_sdist("ours", files=project_files())
    keys = {"packages": ["ours"], "steps": ["cat /proc/sys/kernel/random/uuid > /random"]}
    runnable.make("ours", **keys)
    built = runnable.make("ours", **keys)
    runnable.squeeze()
    envbuild("cache", "prune", "--derived")
    assert runnable.make("ours", "--offline", **keys).digest == built.digest
    assert runnable.download("ours").exists()
    shutil.rmtree(built.folder)

    runnable.make("newer", output="out/other")
    runnable.make("other")
    runnable.make("other", bound=int((runnable.shown()["kept_bytes"] + 100_000) / 0.9))
    assert len(list(runnable.cache.glob("facts/step-results/*"))) == 1
    assert runnable.make("ours", **keys).digest == built.digest


def test_the_bound_applies_between_the_builds_of_bisect(project, envbuild):
    library = bytes(Library(exports=["PyInit__C"], needs=["libabsent.so.1"]))
    for version, uploaded in ("1", "2026-01-01T00:00:00Z"), ("2", "2026-03-01T00:00:00Z"):
        for name in "abcd":
            files = {f"{name}/__init__.py": ""}
            if name + version == "c2":
                files = {"c/__init__.py": "from . import _C", f"c/{EXTENSION}": library}
            project.index.add(name, version, uploaded=uploaded, files=files, tag=NATIVE)
    dates = "--good", "2026-02-01", "--bad", "2026-04-01"
    manifest = project.manifest_of("a", packages=list("abcd"))
    done = envbuild("bisect", manifest, *dates, "--static", "--json", env={BOUND: "0"})
    assert [change["name"] for change in done.json["culprit"]] == ["c"]
    assert done.stderr.index("no build needs") < done.stderr.rindex("steps:")
    assert project.shown()["bytes"] == 0


def test_the_bound_applies_between_the_tries_of_fix(runnable, envbuild):
    runnable.index.add("app", files={"app/__init__.py": "import base\nbase.check()"}, requires=["base"])
    for number in range(1, 7):
        files = {"base/__init__.py": f"def check():\n    assert {number == 1}\n", "base/data": noise(300_000, number)}
        runnable.index.add("base", str(number), files=files, uploaded=f"202{number}-01-01T00:00:00Z")
    done = envbuild("fix", runnable.manifest_of("app"), "--json", env={BOUND: "0"})
    assert done.json["changes"] and len(done.json["tries"]) > 2
    assert done.stderr.index("no build needs") < done.stderr.rindex("try ")
    assert runnable.shown()["bytes"] == 0
