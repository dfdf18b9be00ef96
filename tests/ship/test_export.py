import json
import tarfile

import pytest
from support.images import snapshot
from support.layouts import with_layers
from support.programs import need, run
from support.project import Project
from support.sbom import valid_components
from support.tars import Link, tar_of


@pytest.fixture(scope="module")
def built(envbuild_in, runnable_base, tmp_path_factory):
    project = Project(envbuild_in(tmp_path_factory.mktemp("export")), runnable_base)
    metadata = "Metadata-Version: 2.4\nName: web\nVersion: 1.0+cu130\nLicense-Expression: MIT OR Apache-2.0\n"
    project.index.add("web", "1.0+cu130", files={"web-1.0+cu130.dist-info/METADATA": metadata})
    keys = {"env": {"GREETING": "it's me"}, "workdir": "/tmp", "entrypoint": ["echo", "a b"], "cmd": ["c"]}
    project.digest = project.build("--static", packages=["web"], verify={"run": ["python -c 'import os'"]}, **keys)[
        "image"
    ]
    return project


@pytest.fixture
def podman(tmp_path_factory, namespaces):
    need("podman")
    state = tmp_path_factory.mktemp("p")
    options = ["--root", state / "root", "--runroot", f"/tmp/podman-{state.stat().st_ino}", "--storage-driver", "vfs"]
    options += ["--cgroup-manager", "cgroupfs", "--events-backend", "none", "--runtime", "runc"]
    yield lambda *arguments: run("podman", *options, *arguments)
    run("podman", *options, "rmi", "--all", "--force")


def test_podman_loads_the_archive(built, envbuild, podman, tmp_path):
    envbuild("export", built.output, "-o", "image.tar", "--tag", "team/app:v1")
    assert "team/app:v1" in podman("load", "-i", tmp_path / "image.tar")
    assert json.loads(run("skopeo", "inspect", f"docker-archive:{tmp_path}/image.tar"))["Architecture"]


def test_podman_runs_the_pushed_image_and_its_verifier(built, envbuild, podman, registry):
    envbuild("push", built.output, f"{registry.host}/app")
    start = [
        "run",
        "--rm",
        "--tls-verify=false",
        "--network=none",
        "--ulimit=nofile=1024",
        "--ulimit=nproc=1024",
    ]
    assert podman(*start, f"{registry.host}/app") == "a b c\n"
    report = json.loads(podman(*start, "--entrypoint=envbuild-verify", f"{registry.host}/app", "--json"))
    assert report["verdict"] == "partial"
    assert {check["name"]: check["status"] for check in report["checks"]}["commands"] == "passed"


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_an_oci_archive_holds_the_same_tree(built, envbuild, tmp_path, compression):
    envbuild("export", built.output, "--format", "oci", "--compression", compression, "-o", "image.tar")
    manifest = json.loads(run("skopeo", "inspect", "--raw", f"oci-archive:{tmp_path}/image.tar"))
    assert {layer["mediaType"].rpartition("+")[2] for layer in manifest["layers"]} == {compression}
    run("skopeo", "copy", "--dest-decompress", f"oci-archive:{tmp_path}/image.tar", f"dir:{tmp_path}/plain")
    config = json.loads((tmp_path / "plain" / manifest["config"]["digest"][7:]).read_text())
    assert all((tmp_path / "plain" / diff_id[7:]).exists() for diff_id in config["rootfs"]["diff_ids"])


def test_a_rootfs_tar_is_the_rootfs(built, envbuild, tmp_path):
    envbuild("export", built.output, "--format", "rootfs", "-o", "rootfs.tar")
    (tmp_path / "tree").mkdir()
    run("tar", "-xpf", tmp_path / "rootfs.tar", "-C", tmp_path / "tree")
    assert snapshot(tmp_path / "tree") == snapshot(built.output / "rootfs")


def test_flattening_honours_whiteouts_and_replaced_hard_links(built, envbuild, tmp_path):
    lower = tar_of({"d/gone": b"", "d/sub/old": b"", "d/a": b"old", "d/b": Link("d/a", hard=True)}, top="")
    upper = tar_of({"d/.wh.gone": b"", "d/sub/.wh..wh..opq": b"", "d/sub/new": b"", "d/a": b"new"}, top="")
    envbuild("export", with_layers(built, tmp_path / "layout", lower, upper), "--format", "rootfs", "-o", "flat.tar")
    with tarfile.open(tmp_path / "flat.tar") as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar if member.name.startswith("d/")}
    assert files == {"d/sub/new": b"", "d/a": b"new", "d/b": b"old"}


def test_squashfs_carries_the_variables_and_the_entry_point(built, envbuild, tmp_path):
    need("mksquashfs")
    envbuild("export", built.output, "-o", "image.sqsh")
    tree = tmp_path / "tree"
    run("unsquashfs", "-d", tree, tmp_path / "image.sqsh")
    assert "GREETING=it's me\n" in (tree / "etc/environment").read_text()
    assert run("sh", "-c", f". {tree}/.singularity.d/env/10-*.sh; echo $GREETING") == "it's me\n"
    assert run("sh", tree / "etc/rc") == "a b c\n"
    assert run("sh", tree / ".singularity.d/runscript", "d") == "a b d\n"
    assert snapshot(tree / "usr") == snapshot(built.output / "rootfs/usr")


def test_the_sbom_is_valid_cyclonedx(built):
    components = valid_components(built)
    assert components["web"]["purl"] == "pkg:pypi/web@1.0%2Bcu130"
    assert components["web"]["licenses"] == [{"expression": "MIT OR Apache-2.0"}]
    assert components["libc6"]["purl"].startswith("pkg:deb/")
