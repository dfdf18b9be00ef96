"""Ten real requirement sets, locked by envbuild and compiled by uv for the same target."""

import json
import subprocess

import pytest
from packaging.version import Version

pytestmark = pytest.mark.real

REQUIREMENT_SETS = {
    "torch": ["torch==2.11.0", "torchvision"],
    "old-torch": ["torch==2.5.1", "torchvision", "torchaudio==2.5.1", "numpy<2"],
    "fine-tuning": ["torch==2.8.0", "transformers", "datasets", "accelerate", "peft", "bitsandbytes"],
    "vllm": ["vllm"],
    "jax": ["jax[cuda12]==0.6.2", "flax", "optax"],
    "tensorflow": ["tensorflow[and-cuda]"],
    "cupy": ["cupy-cuda13x[ctk]", "numba", "scipy"],
    "notebook": ["jupyterlab", "pandas", "matplotlib", "scikit-learn", "pyarrow"],
    "serving": ["fastapi[standard]", "boto3", "s3fs", "opentelemetry-instrumentation-fastapi", "sqlalchemy[asyncio]"],
    "sdists": ["hydra-core==1.3.2", "docopt", "lightning", "torch==2.9.1"],
}

# The wheels that envbuild holds to the CUDA release of the runtime, where uv takes the newest.
HELD_TO_CUDA = ("nvidia-cuda-", "nvidia-nvvm")


def compile_with_uv(requirements, locked):
    target = ["--python-version", locked["python"], "--python-platform", "x86_64-manylinux_2_36"]
    command = ["uv", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *target]
    done = subprocess.run(command, input="\n".join(requirements), stdout=subprocess.PIPE, text=True, check=True)
    return {name: Version(version) for name, version in (line.split("==") for line in done.stdout.split())}


@pytest.mark.parametrize("name", REQUIREMENT_SETS)
def test_same_set_as_uv(envbuild, tmp_path, name):
    manifest = tmp_path / "set.yaml"
    manifest.write_text(json.dumps({"gpus": ["H100"], "platform": "linux/amd64", "packages": REQUIREMENT_SETS[name]}))
    locked = envbuild("lock", manifest, "--json").json
    ours = {each["name"]: Version(each["version"]) for each in locked["packages"] if each["role"] == "package"}
    theirs = compile_with_uv(REQUIREMENT_SETS[name], locked)

    differences = {key: (ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)}
    print(f"{name}: {len(ours)} packages, differences: {differences}")
    if "triton" in ours and ours["triton"] < Version("3.3"):
        differences.pop("setuptools", None)  # which it imports and does not declare
    for package, (version, _) in differences.items():
        assert package.startswith(HELD_TO_CUDA) and str(version).startswith(f"{locked['cuda']}."), differences
