import fcntl
import json
import os
import shutil
import subprocess
import time

import pytest
from support.images import noise
from support.server import Server


@pytest.fixture
def built(project, tmp_path):
    for name in ("old", "new"):
        project.index.add(name, files={f"{name}/data": noise(4 << 20, name)})
    project.digest = project.build("--static", packages=["old", "new"])["image"]
    hashes = {package["name"]: package["sha256"] for package in json.loads(project.lock.read_text())["packages"]}
    project.blobs = {name: tmp_path / "cache/blobs" / sha256 for name, sha256 in hashes.items()}
    return project


def test_a_fetched_folder_builds_the_same_digest_with_no_network(project, envbuild, namespaces, tmp_path):
    project.index.add("web")
    with Server(project.index.root) as index, Server(project.base.root) as apt:
        sources = {"pypi": index.url, "apt": project.base.keys()["sources"]["apt"] | {"url": apt.url}}
        digest = project.build("--static", packages=["web"], sources=sources)["image"]
        shutil.rmtree(tmp_path / "cache")
        envbuild("fetch", project.lock, "--to", "carried")
    shutil.rmtree(tmp_path / "cache")
    subprocess.run(["cp", "-r", "carried", "elsewhere"], cwd=tmp_path, check=True)
    build = [envbuild.binary, project.manifest, "--offline", "--cache", "elsewhere", "--static", "--json", "-o", "b"]
    done = subprocess.run(["unshare", "-Urn", *build], env=envbuild.env, cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(done.stdout)["image"] == digest


def test_check_drops_what_is_damaged(built, envbuild):
    assert envbuild("cache", "check", "--json").json["damaged"] == 0
    built.blobs["old"].chmod(0o644)
    built.blobs["old"].write_bytes(b"damaged")
    assert envbuild("cache", "check", "--json").json["damaged"] == 1
    assert built.blobs["new"].exists() and not built.blobs["old"].exists()


def test_prune_by_age_then_by_size(built, envbuild, tmp_path):
    long_ago = time.time() - 40 * 86400
    os.utime(tmp_path / "cache/checked" / built.blobs["old"].name, (long_ago, long_ago))
    (tmp_path / "cache/tmp/mine").write_text("not envbuild's")
    envbuild("cache", "prune", "--older-than", "30d")
    assert built.blobs["new"].exists() and not built.blobs["old"].exists()

    assert envbuild("cache", "--json").json["bytes"] > 8 << 20
    envbuild("cache", "prune", "--max-size", "3MiB")
    assert 0 < envbuild("cache", "show", "--json").json["bytes"] <= 3 << 20
    assert (tmp_path / "cache/tmp/mine").exists()
    envbuild("verify", built.output, "--static")
    assert envbuild(built.manifest, "--static", "--json", "-o", "again").json["image"] == built.digest


def test_prune_waits_for_running_builds(built, envbuild, tmp_path):
    with (tmp_path / "cache/lock").open() as running_build:
        fcntl.flock(running_build, fcntl.LOCK_SH)
        command = [envbuild.binary, "cache", "prune", "--max-size", "0"]
        prune = subprocess.Popen(command, env=envbuild.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert b"waiting" in prune.stderr.readline()
        assert built.blobs["old"].exists()
    prune.communicate()
    assert prune.returncode == 0 and not built.blobs["old"].exists()


def test_a_locked_file_that_vanished_is_named_and_a_yanked_one_still_builds(built, envbuild, tmp_path):
    page = built.index.root / "old/index.html"
    page.write_text(page.read_text().replace("<a ", '<a data-yanked="breaks imports" '))
    (built.index.root / "old/index.json").unlink(missing_ok=True)
    yanked = envbuild(built.manifest, "--static", "--cache", "empty").stderr
    assert "yanked" in yanked and "breaks imports" in yanked

    page.write_text("")
    vanished = envbuild(built.manifest, "--static", "--cache", "empty too", status=4).stderr
    assert "old-1.0-py3-none-any.whl" in vanished and "--upgrade-package old" in vanished
