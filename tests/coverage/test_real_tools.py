"""The readers against NVIDIA's own tools, on real wheels."""

import re
import subprocess
import sys
from collections import Counter

import pytest
from support.programs import run

pytestmark = pytest.mark.real

LIBRARIES = {
    "LZ4 and CUDA 12": ["nvidia-curand-cu12==10.3.5.147", "nvidia-nvjpeg-cu12==12.3.1.117"],
    "zstd, suffixes and CUDA 13": ["nvidia-cusparselt-cu13==0.8.0", "nvidia-nccl-cu13==2.28.9", "torchvision==0.26.0"],
}


def install(folder, *requirements):
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--no-deps", "--python", folder, *requirements], check=True)
    return folder


@pytest.fixture(scope="module")
def cuobjdump(tmp_path_factory):
    return next(install(tmp_path_factory.mktemp("tools") / "venv", "triton==3.6.0").glob("**/bin/cuobjdump"))


def cubins_with_functions(cuobjdump, library):
    blocks = run(cuobjdump, "--dump-resource-usage", library).split("Fatbin ")
    return Counter(
        re.search(r"arch = (\w+)", block)[1].rstrip("f")  # cuobjdump shows the family suffix only in some releases
        for block in blocks
        if block.startswith("elf code") and " Function " in block
    )


@pytest.mark.parametrize("requirements", LIBRARIES.values(), ids=LIBRARIES)
def test_the_reader_agrees_with_cuobjdump(envbuild, tmp_path, cuobjdump, requirements):
    report = envbuild("verify", install(tmp_path / "venv", *requirements), "--static", "--json", status=None).json
    inventory = next(check["details"] for check in report["checks"] if check["name"] == "gpu-coverage")
    libraries = {file: code["registered"] for file, code in inventory.items() if file.startswith(str(tmp_path))}
    assert len(libraries) >= len(requirements)
    for library, counts in libraries.items():
        cubins = Counter()
        for target in (target for target in counts if target.startswith("sm_")):
            cubins[target.rstrip("f")] += counts[target]
        assert cubins == cubins_with_functions(cuobjdump, library), library
        listed = set(re.findall(r"sm_(\w+)\.ptx", run(cuobjdump, "--list-ptx", library)))
        assert {target.removeprefix("compute_") for target in counts if target.startswith("compute_")} == listed


@pytest.mark.parametrize("release", ["3.1.0", "3.5.0", "3.6.0"])
def test_triton_is_refused_exactly_where_its_ptxas_refuses(envbuild, tmp_path, release):
    venv = install(tmp_path / "venv", f"triton=={release}")
    gpus = [row["gpu"] for row in envbuild("gpus", "--json").json]
    findings = envbuild("verify", venv, "--static", "--json", *(f"--gpu={gpu}" for gpu in gpus)).json["findings"]
    programs = sorted(venv.glob("**/nvidia/bin/ptxas*"))
    known = [set(re.findall(r"'(sm_\d+)'", run(program, "--help"))) for program in programs]
    refused = {gpu for gpu in gpus if gpu not in known[-1 if int(gpu[3:]) >= 100 else 0]}
    assert {finding["gpu"] for finding in findings if finding["message"].startswith("Triton's ptxas")} == refused
