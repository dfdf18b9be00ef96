"""Files that the second release wrote. Every later one must open them, so never regenerate them.

every-key.yaml has each key that this release added. Its lock was cut down to one package of each form, and given one
from each new source. The other files come from made-up packages, whose /bin/sh only writes random bytes to /stamp.
"""

import json
import shutil
from pathlib import Path

import pytest
from support.images import Output
from support.programs import run

KEPT = Path(__file__).parent / "2"
STAMP = bytes.fromhex("81855d1f189dc2ff")


@pytest.fixture
def kept(envbuild):
    shutil.copytree(KEPT, envbuild.directory, dirs_exist_ok=True)
    for name in "fetched", "build":
        run("tar", "-xzf", KEPT / f"{name}.tar.gz", "--no-same-owner", "-p", "-C", envbuild.directory)
    return envbuild.directory


@pytest.mark.parametrize("name", ["every-key", "train"])
def test_the_lock_is_read_whole_and_still_fits_its_manifest(envbuild, name):
    lock = envbuild("lock", KEPT / f"{name}.yaml", "--locked", "--offline", "--json").json
    assert lock == json.loads((KEPT / f"{name}.lock").read_text())


def test_the_fetched_folder_builds_offline_with_its_steps_result(envbuild, kept):
    report = envbuild("train.yaml", "--locked", "--offline", "--cache", "fetched", "--static", "--json").json
    assert (kept / "out/train/rootfs/stamp").read_bytes() == STAMP

    def slimmed(report):
        return {package["name"]: package["slim"] for package in report["size"]["packages"] if "slim" in package}

    assert slimmed(report) == slimmed(json.loads((KEPT / "report.json").read_text())) != {}
    shutil.copy(KEPT / "report.json", kept / "out/train")
    findings = envbuild("diff", "out/train", "bug.tar.gz", "--json").json["findings"]
    assert [finding["code"] for finding in findings["gained"]] == ["no-kernel-image"] and not findings["lost"]


def test_the_bundle_is_reproduced_with_its_slimmed_wheel_and_its_steps(envbuild, kept):
    result = envbuild("reproduce", "bug.tar.gz", "--cache", "fetched", "--static", "--json", status=1).json
    assert result["reproduced"] and not result["not_reproduced"]
    assert "`slim` kept only what runs on sm_90" in result["same"][0]["message"]
    assert (kept / "out/bug/rootfs/stamp").read_bytes() == STAMP


def test_the_build_is_intact_until_it_is_changed(envbuild, kept):
    """It is for arm64, since such an image has no verifier and so is small."""
    built = Output(kept / "build")
    for target in "build", "oci:build/image":
        report = envbuild("verify", target, "--static", "--hashes", "--json").json
        assert (report["image"], report["roots"], report["findings"]) == (built.digest, ["web"], [])
    (built.rootfs / "etc/debian_version").write_text("13\n")
    findings = envbuild("verify", "build", "--static", "--json", status=1).json["findings"]
    assert [finding["code"] for finding in findings] == ["damaged-build"]
