"""The README's manifest from the real sources, judged by other people's tools."""

import json
import re

import pytest
from support.images import snapshot
from support.programs import need, run

pytestmark = pytest.mark.real


def test_the_readmes_manifest(envbuild, namespaces, tmp_path):
    need("skopeo", "umoci", "runc", "uv")
    manifest = re.search(r"```yaml\n(.*?)```", (envbuild.checkout / "README.md").read_text(), re.S)[1]
    (tmp_path / "train.yaml").write_text(manifest)
    assert envbuild("train.yaml", "--json").json["verdict"] in ("pass", "partial")
    output = tmp_path / "out/train"
    envbuild("run", output, "--", "python", "-c", "import torch, torchvision")

    run("uv", "pip", "install", "--target", tmp_path / "pip", "pip")
    pip = ["-v", f"{tmp_path}/pip:/pip", "--env", "PYTHONPATH=/pip", "--", "python", "-m", "pip"]
    assert "No broken requirements" in envbuild("run", output, *pip, "check").stdout

    config = json.loads((output / "config.json").read_text())
    config["process"]["args"] = ["python", "-c", "import torchvision; print(torchvision.__version__)"]
    (output / "config.json").write_text(json.dumps(config))
    assert run("runc", "--root", tmp_path / "runc", "run", "--bundle", output, "train").startswith("0.26")

    run("skopeo", "copy", "-q", f"oci:{output}/image:latest", f"oci:{tmp_path}/copy:latest")
    run("umoci", "unpack", "--rootless", "--image", f"{tmp_path}/copy:latest", tmp_path / "unpacked")
    assert snapshot(tmp_path / "unpacked/rootfs") == snapshot(output / "rootfs")


def test_a_change_of_nccl_uploads_little_more_than_its_layer(envbuild, registry, tmp_path):
    def push(nccl):
        (tmp_path / "train.yaml").write_text(f"framework: torch==2.11.0\nnccl: {nccl}\ngpus: [H100]\n")
        envbuild("train.yaml", "--static")
        return envbuild("push", "out/train", f"{registry.host}/train", "--json").json["uploaded_bytes"]

    push("2.28.9")
    uploaded = push("2.29.7")
    packages = json.loads((tmp_path / "train.lock").read_text())["packages"]
    (wheel,) = (package["size"] for package in packages if package["name"] == "nvidia-nccl-cu13")
    print(f"uploaded {uploaded} bytes for a wheel of {wheel}")
    assert abs(uploaded - wheel) < 5_000_000
    assert push("2.29.7") == 0
