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
