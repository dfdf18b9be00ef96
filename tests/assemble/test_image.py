"""The image and the bundle, as other tools see them."""

import json
import os
import shutil
import subprocess
import zipfile

import pytest
from support.debs import Deb, File, Folder, Link, write_tiny_base
from support.images import ImageProject, noise, snapshot
from support.programs import need
from support.server import Server
from support.wheels import make_wheel

LONG_NAME = "/".join(["folder-with-a-long-name"] * 12)


@pytest.fixture(scope="module")
def varied(envbuild_in, tmp_path_factory):
    """A project with every kind of entry, whose streams end at every bit and straddle the pieces of a layer."""
    folder = tmp_path_factory.mktemp("varied")
    files = {
        "/usr/bin/privileged": File("setuid", 0o4755),
        "/usr/bin/same": Link("/usr/bin/privileged", hard=True),
        "/usr/share/real": Folder(0o750),
        "/usr/share/alias": Link("real"),
        "/usr/share/far": Link(f"/{LONG_NAME}"),
    }
    debs = [
        Deb("odd", files=files),
        Deb("through", files={"/usr/share/alias": Folder(), "/usr/share/alias/file": "through a link"}),
    ]
    project = ImageProject(envbuild_in(folder), write_tiny_base(folder / "apt", debs))
    members = {
        f"web/{size}": noise(size, size) for size in [*range(20_000, 20_040), 0, 511, 512, 513, 1 << 19, 3 << 20]
    }
    members |= {f"web/{LONG_NAME}/é.txt": "long", f"web/{'n' * 200}": "wide", "web/zeros": bytes(2 << 20)}
    project.index.add("web", files=members | {"web/incompressible": os.urandom(100_000)})
    project.build(packages=["web"], system=["odd", "through"])
    return project


def test_layers_add_up_to_the_rootfs(varied):
    output = varied.build().check()
    assert (output.rootfs / "usr/share/real/file").read_text() == "through a link"
    assert output.member("usr/share/real").mode == 0o750
    assert output.member("usr/bin/same").linkname == "usr/bin/privileged"


def test_only_the_layers_keep_setuid(varied):
    output = varied.build()
    assert output.member("usr/bin/privileged").mode == 0o4755
    assert (output.rootfs / "usr/bin/privileged").stat().st_mode & 0o7777 == 0o755


def test_skopeo_copies_and_umoci_unpacks_the_same_tree(varied, tmp_path):
    need("skopeo", "umoci")
    output = varied.build()
    copy = f"{tmp_path}/copy:latest"
    subprocess.run(["skopeo", "--insecure-policy", "copy", f"oci:{output.image}:latest", f"oci:{copy}"], check=True)
    subprocess.run(["umoci", "unpack", "--rootless", "--image", copy, tmp_path / "bundle"], check=True)
    assert snapshot(tmp_path / "bundle/rootfs") == snapshot(output.rootfs)


def test_gnu_tar_unpacks_the_same_tree(varied, tmp_path):
    output = varied.build()
    for digest in output.layers:
        done = subprocess.run(["tar", "-xpzf", output.blob_path(digest), "-C", tmp_path], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
    assert snapshot(tmp_path) == snapshot(output.rootfs)


def test_a_wheels_stream_is_copied_into_its_layer(varied):
    wheel = next((varied.index.root / "web").glob("*.whl"))
    start = zipfile.ZipFile(wheel).getinfo(f"web/{3 << 20}").header_offset + 1000
    output = varied.build()
    assert any(wheel.read_bytes()[start : start + 1_000_000] in output.blob(digest) for digest in output.layers)


def test_the_digest_ignores_umask_jobs_cache_place_and_mirror(varied, tmp_path, envbuild):
    expected = varied.build()
    assert varied.build("-j", "1", "--cache", tmp_path / "one", output="one").digest == expected.digest
    strict = varied.build("-j", "7", "--cache", tmp_path / "two", output="two", run={"umask": 0o077})
    assert strict.digest == expected.digest and snapshot(strict.rootfs) == snapshot(expected.rootfs)

    for name in ("env.yaml", "env.lock"):
        shutil.copy(varied.folder / name, tmp_path)
    with Server(varied.index.root) as mirror:
        arguments = ["env.yaml", "--no-verify", "--locked", "--json", "--source", f"pypi={mirror.url}"]
        assert envbuild("build", *arguments, env={"TZ": "Asia/Tokyo"}).json["image"] == expected.digest
        assert mirror.sent("*.whl")


def test_a_version_bump_changes_one_large_layer(project):
    for name, version in [("big", "1.0"), ("other", "1.0"), ("other", "2.0")]:
        files = {f"{name}/lib.so": noise(1 << 20, name + version) * 17, "shared/__init__.py": ""}
        project.index.add(name, version, files=files, compression=zipfile.ZIP_STORED)
    project.index.add("small")
    before = project.build(packages=["big", "other==1.0", "small"]).layers
    after = project.build(packages=["big", "other==2.0", "small"]).layers
    generated, bumped = sorted(size for digest, size in after.items() if digest not in before)
    assert generated < 100_000 and 8 << 20 < bumped < 12 << 20


def test_layers_made_early_serve_only_where_no_conflict_changes_them(project):
    """Large enough to wait for a turn, to get a layer before the others are unpacked, and to leave the page cache."""
    block = os.urandom(17 << 20)
    for name, shared in [("first", "shared.py"), ("second", "shared.py"), ("third", "own.py")]:
        files = {f"{name}/noise": block, f"{name}/zeros": bytes(48 << 20)}
        project.index.add(name, files=files | {shared: name})
    output = project.build("-j", "1", packages=["first", "second", "third"]).check()
    assert (output.rootfs / "opt/venv/lib/python3.11/site-packages/third/noise").read_bytes() == block
    kept = list((project.folder / "cache/derived/layers").glob("*/layer.tar.gz"))
    assert len(kept) == len(output.layers)  # the loser's early layer is gone

    shutil.rmtree(project.folder / "cache/derived/units")
    assert project.build("-j", "2").digest == output.digest
    kept = list((project.folder / "cache").glob("[df]*/**/layer.tar.gz"))
    assert len(kept) == len(output.layers) + 3 and len({path.stat().st_ino for path in kept}) == len(output.layers)

    shutil.rmtree(project.folder / "cache/derived/layers")
    assert project.build("-j", "2").digest == output.digest


def test_many_large_packages_stay_under_64_layers(envbuild, tmp_path):
    def large(name):
        """Hard links count towards a package's size, and cost the test nothing."""
        links = {f"/{name}/{number}": Link(f"/{name}/data", hard=True) for number in range(64)}
        return Deb(name, files={f"/{name}/data": bytes(256 << 10), **links})

    debs = [large(f"large{number}") for number in range(60)]
    project = ImageProject(envbuild, write_tiny_base(tmp_path / "apt", debs))
    wheels = [f"small{number}" for number in range(40)]
    for name in wheels:
        project.index.add(name)
    assert 55 < len(project.build(packages=wheels, system=[deb.name for deb in debs]).layers) < 64


def test_the_manifests_settings_reach_the_configuration(project):
    env = {"THREADS": 8, "PATH": "/app/bin:$PATH", "LD_LIBRARY_PATH": "/app/lib:${LD_LIBRARY_PATH}", "PRICE": "$5"}
    output = project.build(
        env=env, user=1000, workdir="/work/here", entrypoint=["serve"], cmd=["-v"], labels={"a": "b"}
    )
    config = output.check().config["config"]
    assert (config["User"], config["WorkingDir"], config["Labels"]["a"]) == ("1000", "/work/here", "b")
    assert (config["Entrypoint"], config["Cmd"]) == (["serve"], ["-v"])
    assert output.env["PATH"].startswith("/app/bin:/opt/venv/bin:")
    assert [output.env[name] for name in ("THREADS", "LD_LIBRARY_PATH", "PRICE")] == ["8", "/app/lib", "$5"]
    assert (output.env["NVIDIA_VISIBLE_DEVICES"], output.env["NVIDIA_DRIVER_CAPABILITIES"]) == (
        "all",
        "compute,utility",
    )
    assert all((output.rootfs / name).is_dir() for name in ("work/here", "proc", "sys", "dev", "tmp"))


def test_the_image_describes_itself(project):
    output = project.build(driver=580)
    records = output.rootfs / "etc/envbuild"
    assert json.loads((records / "lock.json").read_text()) == json.loads((project.folder / "env.lock").read_text())
    assert "sources" not in (records / "manifest.yaml").read_text()
    assert json.loads((records / "expect.json").read_text())["driver"] == "580"
    assert "the verifier" in [step["created_by"] for step in output.config["history"]]
    assert os.access(output.rootfs / "usr/local/bin/envbuild-verify", os.X_OK)


def test_files_are_copied_with_plain_modes_and_follow_edits(project):
    source = project.folder / "src"
    (source / "empty").mkdir(parents=True, mode=0o700)
    (source / "main.py").write_text("one")
    (source / "main.py").chmod(0o700)
    (source / "link").symlink_to("/etc/hostname")
    files = [{"from": "./src", "to": "/app"}, {"from": "./src/main.py", "to": "/usr/bin"}]
    output = project.build(files=files).check()
    assert [output.member(path).mode for path in ("app/empty", "app/main.py", "usr/bin/main.py")] == [0o755] * 3
    assert output.member("app/link").linkname == "/etc/hostname"

    (source / "main.py").write_text("two")
    assert (output.rootfs / "app/main.py").read_text() == "one"
    assert (project.build().check().rootfs / "app/main.py").read_text() == "two"


def test_copying_the_projects_own_folder_leaves_out_builds_and_the_cache(project):
    first = project.build(files=[{"from": ".", "to": "/app"}], output="builds/env")
    assert not {"builds", "cache"} & set(os.listdir(first.rootfs / "app"))
    assert project.build(output="builds/env").digest == first.digest


def test_runc_runs_the_bundle_read_only(envbuild, runnable_base, namespaces, tmp_path):
    need("runc")
    wheel = make_wheel(tmp_path / "dist", "ours")
    script = "python -c 'import ours; print(ours.__version__)'; touch /tmp/fine && ! touch /refused"
    output = ImageProject(envbuild, runnable_base).build(packages=[f"./dist/{wheel.name}"], cmd=["sh", "-c", script])
    runc = [
        "runc",
        "--rootless",
        "true",
        "--root",
        tmp_path / "state",
        "run",
        "--bundle",
        output.folder,
        f"test{os.getpid()}",
    ]
    done = subprocess.run(runc, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "1.0\n"), done.stderr
    assert "Read-only file system" in done.stderr
