"""The verifier and its probe must start on old systems, and the probe's PTX must suit old drivers."""

import json
import platform
import shutil
import subprocess

import pytest
from support.programs import run


def test_the_verifier_needs_no_library(envbuild):
    headers = run("readelf", "--program-headers", "--dynamic", envbuild.build / "envbuild-verify")
    assert "LOAD" in headers and "INTERP" not in headers and "NEEDED" not in headers


def test_the_probe_asks_for_no_symbol_version_and_only_for_listed_functions(envbuild):
    probe = envbuild.build / "envbuild-probe"
    rows = (envbuild.checkout / "verify/probe/glibc.txt").read_text().splitlines()
    listed = {name for row in rows if not row.startswith("#") for name in row.split()[1:]}
    imported = {line.split()[1] for line in run("nm", "-D", probe).splitlines() if line.split()[0] == "U"}
    assert "dlopen" in imported and imported <= listed
    assert "No version information" in run("readelf", "--version-info", probe)


def test_what_a_check_builds_can_run_though_tmp_is_noexec(namespaces, venv):
    mount = 'mount -t tmpfs -o noexec none "$TMPDIR" && exec "$@"'
    expect = {"run": ["cp /bin/true $TMPDIR/built && $TMPDIR/built"]}
    request = {"expect": expect, "report": {"schema": 1, "checks": [], "gpus": [], "findings": []}}
    command = ["unshare", "-Urm", "sh", "-c", mount, "sh", venv.verifier, "--json", "--continue"]
    env = venv.environment(gpus=0, HOME=venv.folder)
    done = subprocess.run(command, env=env, input=json.dumps(request), capture_output=True, text=True)
    assert {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}["commands"] == "passed"


@pytest.mark.real
def test_the_probe_runs_on_glibc_2_28(envbuild, tmp_path):
    if not shutil.which("micromamba") or platform.machine() != "x86_64":
        pytest.skip("needs micromamba on x86-64")
    run("micromamba", "create", "-yqp", tmp_path / "old", "--no-deps", "-c", "conda-forge", "sysroot_linux-64=2.28")
    libraries = tmp_path / "old/x86_64-conda-linux-gnu/sysroot/lib64"
    command = [
        libraries / "ld-2.28.so",
        "--inhibit-cache",
        "--library-path",
        libraries,
        envbuild.build / "envbuild-probe",
    ]
    # Binding everything at once looks up each function that the probe has, used or not.
    events = run(*command, "resolve", "127.0.0.1", env={"LD_BIND_NOW": "1"}).split("@envbuild")
    assert json.loads(events[-1]) == {"end": "resolve", "status": "passed"}


@pytest.mark.real
def test_the_ptx_assembles_with_cuda_11(envbuild, tmp_path):
    run("uv", "pip", "install", "--target", tmp_path, "nvidia-cuda-nvcc-cu11==11.8.89")
    for sm in (35, 52, 70, 90):
        ptx = envbuild.checkout / "verify/probe/multiply_add.ptx"
        run(tmp_path / "nvidia/cuda_nvcc/bin/ptxas", f"-arch=sm_{sm}", ptx, "-o", tmp_path / "cubin")
        assert b"multiply_add" in (tmp_path / "cubin").read_bytes()
