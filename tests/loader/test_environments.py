"""Finding the packages of environments that were made in other ways."""

import json
import os
import shutil
import venv
from pathlib import Path

import pytest
from support.elf import Library
from support.trees import SITE

MISSING = "error missing-library"


def broken(site, folder):
    site.write(f"{folder}/ops/__init__.py", "from . import _C")
    site.write(f"{folder}/ops/_C.so", site.module(needs=["libgone.so.1"]))


def link(site, path, target):
    (site.root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
    os.symlink(target, site.root / path[1:])


@pytest.mark.parametrize("folder", ["/usr/lib/python3/dist-packages", "/usr/local/lib/python3.11/dist-packages", SITE])
def test_system_sites_with_no_installers_record(site, folder):
    broken(site, folder)
    assert site.only(MISSING)["package"] == "ops"


def test_pythonpath_and_editable_installs(site):
    broken(site, "/usr/src/project")
    assert site.findings() == []
    site.only(MISSING, "--env", "PYTHONPATH=/usr/src/project")
    site.write(f"{SITE}/project.pth", "import os\n/usr/src/project\n")
    site.only(MISSING)


@pytest.mark.parametrize(("system_sites", "expected"), [("true", [MISSING]), ("false", [])])
def test_a_venv_sees_the_system_only_if_it_says_so(site, system_sites, expected):
    broken(site, SITE)
    link(site, "/opt/venv/bin/python", "/usr/bin/python3")
    site.write("/opt/venv/pyvenv.cfg", f"home = /usr/bin\ninclude-system-site-packages = {system_sites}\n")
    assert site.summary("--env", "PATH=/opt/venv/bin:/usr/bin") == expected


def test_a_conda_folder(site):
    site.write("/opt/conda/bin/python3.12", Library(rpath="$ORIGIN/../lib"))
    link(site, "/opt/conda/bin/python", "python3.12")
    site.write("/opt/conda/lib/python3.12/os.py", "")
    site.write("/opt/conda/lib/libnccl.so.2", Library("libnccl.so.2"))
    record = {"name": "nccl", "version": "2.20.5", "files": ["lib/libnccl.so.2"]}
    site.write("/opt/conda/conda-meta/nccl-2.20.5-0.json", json.dumps(record))
    extension = site.module(needs=["libnccl.so.2"], imports=["ncclCommShrink"])
    site.write("/opt/conda/lib/python3.12/site-packages/_C.cpython-312-x86_64-linux-gnu.so", extension)
    finding = site.only("error undefined-symbol", "--env", "PATH=/opt/conda/bin")
    assert finding["provider"] == "nccl" and "`conda install 'nccl>=2.27.3'`" in finding["fix"]


def test_files_linked_from_a_cache_keep_their_package_and_their_origin(site):
    site.ops(more={"ops/libdep.so": Library(needs=["libgone.so.1"])}, needs=["libdep.so"], rpath="$ORIGIN")
    for number, name in enumerate(["_C.so", "libdep.so"]):
        site.write(f"/var/cache/{number}/{name}", (site.root / SITE[1:] / "ops" / name).read_bytes())
        site.remove(f"ops/{name}")
        link(site, f"{SITE}/ops/{name}", f"/var/cache/{number}/{name}")
    finding = site.only(MISSING)
    assert (finding["package"], finding["library"]) == ("ops", "libgone.so.1")


def test_links_never_lead_out_of_the_tree(site, tmp_path):
    (tmp_path / "libgone.so.1").write_bytes(bytes(Library()))
    site.ops(needs=["libgone.so.1"], rpath=f"$ORIGIN:{tmp_path}:$ORIGIN/{'../' * 20}{tmp_path}")
    link(site, f"{SITE}/ops/libgone.so.1", tmp_path / "libgone.so.1")
    link(site, f"{SITE}/loop", ".")
    os.mkfifo(site.root / SITE[1:] / "ops/pipe.so")
    site.only(MISSING)


def test_a_python_that_cannot_start(site):
    site.write("/usr/bin/python3.11", Library(needs=["libpython3.11.so.1.0"]))
    assert site.only(MISSING)["file"] == "/usr/bin/python3.11"


def test_an_editable_install_through_setuptools_finder(site):
    broken(site, "/usr/src/project")
    site.write(
        f"{SITE}/__editable___ops_1_0_finder.py",
        "import sys\nMAPPING: dict[str, str] = {'ops': '/usr/src/project/ops'}\n",
    )
    site.only(MISSING)


def test_in_an_applications_folder_only_what_is_seen_to_load_is_required(site):
    site.write("/app/build/libkernels.so", Library(needs=["libgone.so.1"]))
    site.write("/app/.venv/lib/libother.so", Library(imports=["gone"]))
    assert site.only("warning missing-library")["file"] == "/app/build/libkernels.so"
    site.write("/app/main.py", "import ctypes\nkernels = ctypes.CDLL('build/libkernels.so')")
    site.only(MISSING)


def test_a_program_in_an_applications_folder(site):
    site.write("/app/train", Path(shutil.which("true")).read_bytes())
    assert "/app/train" in [finding["file"] for finding in site.findings() if finding["code"] == "missing-library"]


@pytest.mark.parametrize("prefix", ["/venv", "/opt/venv", "/app/.venv", "/opt/conda/envs/train", "/home/me/work/.venv"])
@pytest.mark.parametrize("has_python", [True, False])
def test_packages_that_the_path_does_not_lead_to(site, prefix, has_python):
    site.write(f"{SITE}/pip/__init__.py", "")
    broken(site, f"{prefix}/lib/python3.11/site-packages")
    if has_python:
        link(site, f"{prefix}/bin/python", "/usr/bin/python3")
    assert site.only(MISSING)["file"].startswith(prefix)


def test_a_tools_venv_does_not_displace_the_systems_packages(site):
    broken(site, SITE)
    site.write("/opt/tool/lib/python3.11/site-packages/tool.py", "")
    site.only(MISSING)


def test_a_venv_whose_python_has_been_upgraded(site):
    link(site, "/opt/venv/bin/python", "/usr/bin/python3")
    site.write("/opt/venv/pyvenv.cfg", "")
    site.write("/opt/venv/lib/python3.10/site-packages/ops.py", "")
    assert "its Python is now 3.11" in site.only("error python-abi")["message"]


def test_in_place_a_relative_folder_counts_from_the_working_directory(site, envbuild):
    venv.create(envbuild.directory / "venv", symlinks=True)
    broken(site, "/src")
    site.write("/libraries/libgone.so.1", Library("libgone.so.1"))
    verify = ["verify", "venv", "--static", "--env", "PYTHONPATH=tree/src"]
    envbuild(*verify, status=1)
    envbuild(*verify, "--env", "LD_LIBRARY_PATH=tree/libraries")


def test_a_libc_without_its_banner_tells_its_release_by_its_symbol_versions(site):
    site.ops(executable_stack=True)
    site.system("libc.so.6", text=b"GLIBC_2.2.5\0GLIBC_2.41\0GLIBC_2.9\0")
    site.only("error loader-refuses")
