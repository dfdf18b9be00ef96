"""The wheel, for a user without root on systems that have none of its libraries and no checkout."""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support import bare_roots
from support.programs import need, run

pytestmark = pytest.mark.real
CHECKOUT = Path(__file__).resolve().parents[2]
ONLY_PYPI_AND_DEBIAN = "--source prebuilt=none --source releases=none " + " ".join(
    f"--source {name}=/tmp/empty" for name in ("pytorch", "redist", "apt-snapshot")
)
PIP = "python3 /opt/pip.whl/pip --quiet --disable-pip-version-check"


@pytest.fixture(scope="module")
def wheel():
    need("micromamba")
    return CHECKOUT / run("make", "-s", "-C", CHECKOUT, "wheel").split()[-1]


@pytest.fixture(scope="module")
def pip_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder, "pip==25.2")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["debian_13", "glibc_2_28"])
def system(request, wheel, pip_wheel, tmp_path_factory):
    need("mmdebstrap", "uv")
    if os.getuid() != 0:
        pytest.skip("making the system, and becoming another user in it, needs root")
    folder = tmp_path_factory.mktemp(request.param)
    system = getattr(bare_roots, request.param)(folder / "root")
    system.copy_in(wheel, f"/opt/{wheel.name}")
    system.copy_in(pip_wheel, "/opt/pip.whl")
    system.copy_in(shutil.which("uv"), "/usr/local/bin/uv")
    system.copy_in(shutil.which("uvx"), "/usr/local/bin/uvx")
    system.path("/tmp/empty").mkdir()
    yield system
    shutil.rmtree(folder)


@pytest.fixture
def root(system):
    """With an empty home."""
    yield system
    system.sh("chmod -Rf u+w . || true; rm -rf ./* ./.cache ./.local")


def make_venv(root, *packages):
    root.sh(
        f"python3 -m venv --without-pip venv; {PIP} --python venv install {' '.join(packages)}", PIP_CERT=root.bundle
    )


def test_auditwheel_confirms_the_tag(wheel):
    report = json.loads(run(wheel.parent / "wheel/tools/bin/auditwheel", "show", "--json", wheel))
    assert (report["overall_tag"], report["external_libs"]) == ("manylinux_2_28_x86_64", {})


def test_it_is_small_has_its_licences_and_names_no_folder_of_this_machine(wheel):
    assert wheel.stat().st_size < 12e6
    with zipfile.ZipFile(wheel) as archive:
        licensed = {name.split("/")[2] for name in archive.namelist() if "/licenses/" in name}
        assert {"NOTICE", "gnupg", "openssl", "libcurl", "libarchive", "nettle-dev", "libjansson-dev"} <= licensed
        texts = {name.split("/licenses/")[1]: archive.read(name) for name in archive.namelist() if "/licenses/" in name}
        assert re.search(r"(?m)^gnupg .*: GPL-3", texts["NOTICE"].decode())
        for part in "sysroot_linux-64", "libiberty-dev", "libgpg-error", "nettle-dev":
            assert any(name.startswith(part) and b"LESSER GENERAL" in text[:100] for name, text in texts.items())
        assert [name for name in archive.namelist() if bytes(wheel.parent) in archive.read(name)] == []


def test_the_system_is_bare(root, request):
    script = "id -u; python3 -c 'import os; print(os.confstr(\"CS_GNU_LIBC_VERSION\"))'; command -v gpgv cc || true"
    glibc = "2.41" if "debian" in request.node.name else "2.28"
    assert root.sh(script).stdout == f"{bare_roots.USER}\nglibc {glibc}\n"
    assert not [path for name in ("libcurl*", "libarchive*", "libyaml*") for path in root.folder.rglob(name)]


@pytest.mark.parametrize(
    "script",
    [
        f"{PIP} install --user --break-system-packages --no-index /opt/envbuild-*.whl; envbuild",
        f"{PIP} install --target here --no-index /opt/envbuild-*.whl; here/bin/envbuild",
        "uv tool install --offline /opt/envbuild-*.whl; envbuild",
        "uvx --offline --from /opt/envbuild-*.whl envbuild",
    ],
    ids=["pip-user", "pip-target", "uv-tool", "uvx"],
)
def test_each_installer(root, wheel, script):
    assert root.sh(f"{script} --version").stdout.split()[:2] == wheel.name.split("-")[:2]


def test_it_verifies_the_venv_that_it_is_in(root):
    make_venv(root, "numpy", "/opt/envbuild-*.whl")
    assert root.path("/home/user/venv/bin/envbuild").read_bytes().startswith(b"\x7fELF")
    # Conda's users have other builds of the same libraries on this path.
    root.sh("mkdir other; echo junk > other/libcurl.so.4; LD_LIBRARY_PATH=$PWD/other venv/bin/envbuild --version")
    report = json.loads(root.sh("venv/bin/envbuild verify venv --json").stdout)
    assert [finding for finding in report["findings"] if finding["severity"] != "note"] == []
    assert {check["name"]: check["status"] for check in report["checks"]}["imports"] == "passed"

    root.sh("rm venv/lib/*/site-packages/numpy.libs/lib*openblas*")
    report = json.loads(root.sh("venv/bin/envbuild verify venv --json", status=1).stdout)
    assert "openblas" in json.dumps([finding for finding in report["findings"] if finding["severity"] == "error"])


@pytest.mark.parametrize("link_mode", ["copy", "symlink"])
def test_it_builds_over_https_and_checks_signatures(root, link_mode):
    root.sh(f"uv tool install --offline --link-mode {link_mode} /opt/envbuild-*.whl")
    manifest = "base: debian:13\ngpus: [H100]\njit: false\npackages: [numpy]\n"
    root.path("/home/user/small.yaml").write_text(manifest)
    (archive,) = [word for word in root.sh("envbuild sources small.yaml").stdout.split() if word.endswith("/debian")]
    assert archive.startswith("https:")

    root.copy_in(CHECKOUT / "builder/sources/apt/keyrings/ubuntu.gpg", "/home/user/other.gpg")
    root.path("/home/user/other.yaml").write_text(
        manifest + f"sources: {{apt: {{url: '{archive}', key: other.gpg}}}}\n"
    )
    assert "unknown key" in root.sh(f"envbuild lock other.yaml {ONLY_PYPI_AND_DEBIAN}", status=None).stderr

    root.sh(f"envbuild small.yaml {ONLY_PYPI_AND_DEBIAN}")
    assert root.sh("envbuild run out/small -- python -c 'import numpy; print(numpy.arange(4).sum())'").stdout == "6\n"


def test_pip_installs_from_git(root, request):
    if "debian" not in request.node.name:
        pytest.skip("one compile is enough")
    # Not shallow: pip makes a filtered clone, and from a shallow source git then starts fetches without end.
    run("git", "clone", "--quiet", "--no-local", "--single-branch", CHECKOUT, root.path("/home/user/source"))
    run("chown", "-R", f"{bare_roots.USER}", root.path("/home/user/source"))
    root.copy_in(shutil.which("micromamba"), "/opt/micromamba")
    certificates = dict.fromkeys(["PIP_CERT", "SSL_CERT_FILE", "CONDA_SSL_VERIFY"], root.bundle)
    root.sh(
        "/opt/micromamba create -qy -p ./git -c conda-forge git; python3 -m venv --without-pip venv", **certificates
    )
    install = f"mkdir -p bin; ln -sf ../git/bin/git bin; PATH=$PATH:$PWD/bin {PIP} --python venv install git+file://$PWD/source"

    errors = root.sh(install, status=1).stderr
    assert "micromamba" in errors and "this machine lacks make, cc" in errors and "Traceback" not in errors

    # This system has no apt to name Debian's archive.
    archive = run("sh", "scripts/default-sources.sh", cwd=CHECKOUT).split("DEFAULT_DEBIAN")[1].split('"')[1]
    root.sh(install, MAMBA_EXE="/opt/micromamba", DEFAULT_DEBIAN=archive, **certificates)
    root.sh("rm -rf source git .cache .local; venv/bin/envbuild verify venv")
