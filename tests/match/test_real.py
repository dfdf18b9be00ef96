"""`match` on real wheels, each answer confirmed by importing with a fitting torch and its unfitting neighbour."""

import os
import re
import shutil
import subprocess

import pytest
from support.elf import Library

pytestmark = pytest.mark.real

# tilert's own modules need packages that it does not declare, so its library is loaded as they would load it.
LOADS = {
    "torchtext==0.18.0": "import torchtext",
    "tilert==0.1.3": "torch.ops.load_library(torch.__path__[0] + '/../tilert/libtilert.so')",
}


@pytest.fixture
def driver(tmp_path):
    """tilert links to the driver, which need not be here for its symbols from torch to be bound."""
    (tmp_path / "driver").mkdir()
    (tmp_path / "driver/libcuda.so.1").write_bytes(bytes(Library("libcuda.so.1", exports=["cuGetErrorString"])))
    return tmp_path / "driver"


def import_with(torch, subject, venv, driver):
    python = venv / "bin/python"
    subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", "3.11", venv], check=True)
    subprocess.run(
        ["uv", "pip", "install", "--quiet", "--python", python, f"torch=={torch}", subject, "numpy<2"], check=True
    )
    command = [python, "-c", "import torch; " + LOADS[subject]]
    return subprocess.run(command, env=os.environ | {"LD_LIBRARY_PATH": str(driver)}, capture_output=True, text=True)


@pytest.mark.parametrize(
    "subject, fitting, neighbour",
    [("torchtext==0.18.0", ["2.3.1", "2.3.0"], "2.4.0"), ("tilert==0.1.3", ["2.9.1", "2.9.0"], "2.10.0")],
)
def test_the_answer_holds_at_import(envbuild, tmp_path, driver, subject, fitting, neighbour):
    candidates = {each["version"]: each for each in envbuild("match", subject, "--json").json["candidates"]}
    assert [version for version, candidate in candidates.items() if candidate["fits"]] == fitting

    good = import_with(fitting[0], subject, tmp_path / "venv", driver)
    bad = import_with(neighbour, subject, tmp_path / "venv", driver)
    shutil.rmtree(tmp_path / "venv")
    assert good.returncode == 0, good.stderr
    assert re.search(r"undefined symbol: (\w+)", bad.stderr)[1] in candidates[neighbour]["missing"]


def test_ten_releases_cost_a_small_part_of_their_bytes(envbuild, tmp_path):
    command = ["match", "torchtext==0.18.0", "--with", "torch>=2.1.2,<=2.5.1", "--json", "--cache", tmp_path / "cache"]
    first, again = (envbuild(*command, env={"ENVBUILD_DEBUG": 1}) for _ in range(2))
    reads = re.findall(r"read (\d+) of the (\d+) bytes of (torch-\S+)", first.stderr)
    transferred, sizes = sum(int(read[0]) for read in reads), {file: int(size) for _, size, file in reads}
    print(f"{transferred} of {sum(sizes.values())} bytes")
    assert len(sizes) == 10 and transferred < sum(sizes.values()) / 10
    assert again.json == first.json and ".whl: status" not in again.stderr
