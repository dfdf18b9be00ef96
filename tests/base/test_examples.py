"""The ready manifests that build from source, against the real package sources."""

import pytest

pytestmark = pytest.mark.real


def build(envbuild, name, status):
    report = envbuild(envbuild.checkout / "manifests" / f"{name}.yaml", "--locked", "--json", status=status).json
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


@pytest.mark.parametrize(
    ("seed", "code", "symbol", "fix"),
    [
        ("unlinked-cudart", "undefined-symbol", "__cudaRegisterFatBinaryEnd", "-lcudart"),
        ("pruned-archive", "device-link", "lut_dp_2_13", "sm_80"),
        ("unlinked-nvrtc", "undefined-symbol", "nvrtcGetProgramLogSize", "-lnvrtc"),
    ],
)
def test_a_seed_fails_with_its_diagnosis_and_its_twin_passes(envbuild, namespaces, seed, code, symbol, fix):
    [finding] = build(envbuild, f"seeds/{seed}", status=1)
    assert finding["code"] == code and symbol in finding["symbols"] and fix in finding["fix"]
    assert build(envbuild, f"seeds/{seed}-fixed", status=0) == []


def test_the_torch_extension_registers_its_operator_and_leaves_nvcc_out(envbuild, namespaces, tmp_path):
    assert build(envbuild, "torch-extension", status=0) == []
    output = tmp_path / "out/torch-extension"
    assert envbuild("run", output, "--", "python", "-c", "import saxpy; print(saxpy.saxpy)").stdout == "saxpy.saxpy\n"
    assert not list((output / "rootfs").rglob("nvcc"))
