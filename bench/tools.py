"""How each tool is called. All work in one scratch folder, and none sees the user's caches or configuration."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from bench.measure import Sample, free_memory_bytes, measure
from bench.mirrors import Workload, no_other_sources, requirements_of, suites_of, write_manifest
from bench.server import Server

INDEX_DELAY_SECONDS = 0.05
# Linux tells a hypervisor of a sixteenth of its free memory every two seconds (mm/page_reporting.c).
REPORT_SECONDS = 2
REPORT_PARTS = 16


class Tools:
    def __init__(self, envbuild: Path, mirrors: Path, scratch: Path, workload: Workload, longest_settle: float) -> None:
        self.envbuild, self.mirrors, self.scratch, self.workload = envbuild, mirrors, scratch, workload
        self.longest_settle, self.settled_at = longest_settle, 0.0
        self.cache, self.root, self.venv = scratch / "cache", scratch / "root", scratch / "venv"
        self.site_packages = scratch / "site-packages"
        self.suites = suites_of(mirrors)
        self.python_version = ""
        self.debs: list[str] = []
        served = Server(mirrors).url
        self.apt, self.index = f"{served}/apt", f"{served}/simple"
        self.slow_index = f"{Server(mirrors, INDEX_DELAY_SECONDS).url}/simple"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "TMPDIR": str(scratch), "LANG": "C.UTF-8"}
        self.env |= {"ENVBUILD_CACHE": str(self.cache), "UV_CACHE_DIR": str(self.cache), "UV_NO_CONFIG": "1"}
        # Only root can write a Debian tree plainly; anyone else becomes root of a user namespace.
        self.as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user", "--map-auto", "--mount"]

    def clear(self) -> None:
        """With many processes, since a filesystem that discards freed blocks makes each removal wait."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        free_before = free_memory_bytes()
        remove = "xargs -0r -P 16 -n 200 rm -rf"
        self.shell(f"find . ! -type d -print0 | {remove}; find . -mindepth 7 -prune -print0 | {remove}; find . -delete")
        freed_share = max(0, 1 - free_before / free_memory_bytes())
        self.settled_at = time.monotonic() + min(self.longest_settle, REPORT_SECONDS * (1 + REPORT_PARTS * freed_share))

    def settle(self) -> None:
        """Gives each cold run the same start. Memory that was freed a moment ago is many times faster to touch than
        memory that a hypervisor has taken back, which would favour whichever tool follows a large removal."""
        os.sync()
        subprocess.run(
            ["find", self.mirrors, "-type", "f", "-exec", "cat", "{}", "+"], check=True, stdout=subprocess.DEVNULL
        )
        time.sleep(max(0, self.settled_at - time.monotonic()))

    def manifest(self, name: str, keys: dict[str, Any], index: str) -> Path:
        sources = {"pypi": index, "apt": {"url": self.apt, "trusted": True, "suites": self.suites}}
        return write_manifest(self.scratch / f"{name}.yaml", {**keys, "sources": sources}, self.workload.base)

    def call_envbuild(self, *arguments: object) -> Sample:
        return measure([self.envbuild, *arguments, *no_other_sources(self.scratch)], self.env)

    def build(self, name: str, keys: dict[str, Any], check: str = "--static") -> Sample:
        return self.call_envbuild("build", self.manifest(name, keys, self.index), check, "-o", self.scratch / name)

    def lock(self, name: str, keys: dict[str, Any]) -> Sample:
        return self.call_envbuild("lock", self.manifest(name, keys, self.slow_index))

    def fix(self, name: str, keys: dict[str, Any]) -> Sample:
        """It exits 0 only with a cure."""
        return self.call_envbuild("fix", self.manifest(name, keys, self.index), "--apply")

    def rebuild(self, name: str) -> Sample:
        """Builds and verifies a manifest and its lock as they now are."""
        return self.call_envbuild("build", self.scratch / f"{name}.yaml", "--locked", "-o", self.scratch / name)

    def read_lock(self, name: str) -> Any:
        return json.loads((self.scratch / f"{name}.lock").read_text())

    def choose_versions(self) -> None:
        """Locks the main set, so that the other tools take the Python and the debs that envbuild takes."""
        self.call_envbuild("lock", self.manifest("reference", self.workload.keys, self.index))
        lock = self.read_lock("reference")
        self.python_version = ".".join(lock["python"].split(".")[:2])
        self.debs = [package["name"] for package in lock["packages"] if package["source"] == "apt"]

    @property
    def host_python(self) -> Path:
        return Path(f"/usr/bin/python{self.python_version}")

    def run_true(self, name: str) -> Sample:
        return measure([self.envbuild, "run", self.scratch / name, "--", "true"], self.env)

    def import_in_container(self, name: str, modules: str) -> Sample:
        return measure([self.envbuild, "run", self.scratch / name, "--", "python", "-c", f"import {modules}"], self.env)

    def make_venv(self, name: str) -> None:
        """With the versions of the build `name`, and the host's own Python, which must be the base's."""
        locked = self.read_lock(name)["packages"]
        pins = [f"{package['name']}=={package['version']}" for package in locked if package["source"] == "pypi"]
        measure(["uv", "venv", "--python", self.host_python, self.venv], self.env)
        measure(["uv", "pip", "install", "--python", self.venv, "--index-url", self.index, *pins], self.env)

    def import_in_venv(self, modules: str) -> Sample:
        return measure([self.venv / "bin/python", "-c", f"import {modules}"], self.env)

    def runc(self, name: str) -> Sample:
        state = self.scratch / "runc"
        return measure(
            ["runc", "--rootless", "true", "--root", state, "run", "--bundle", self.scratch / name, "bench"], self.env
        )

    def mmdebstrap(self) -> Sample:
        sources = [f"deb [trusted=yes] {self.apt} {suite} main" for suite in self.suites]
        options = ["--variant=extract", f"--include={','.join(self.debs)}", self.suites[0], self.root, *sources]
        return measure([*self.as_root, "mmdebstrap", *options], self.env)

    def uv_install(self, keys: dict[str, Any]) -> Sample:
        python = ["--python", sys.executable, "--python-version", self.python_version]
        options = ["--target", self.site_packages, "--only-binary", ":all:", "--index-url", self.index]
        return measure(["uv", "pip", "install", *python, *options, *requirements_of(keys)], self.env)

    def uv_compile(self, keys: dict[str, Any]) -> Sample:
        requirements = self.scratch / "requirements.in"
        requirements.write_text("\n".join(requirements_of(keys)))
        options = ["--python", sys.executable, "--python-version", self.python_version, "--generate-hashes"]
        return measure(["uv", "pip", "compile", *options, "--index-url", self.slow_index, requirements], self.env)

    def shell(self, script: str) -> Sample:
        return measure([*self.as_root, "sh", "-ec", f'cd "$0"; {script}', self.scratch], self.env)

    def umoci(self) -> Sample:
        """Makes one image of what mmdebstrap and uv left."""
        lib = f"root/opt/venv/lib/python{self.python_version}"
        return self.shell(
            f"mkdir -p {lib}; mv {self.site_packages.name} {lib}; "
            "umoci init --layout image; umoci new --image image:latest; umoci insert --image image:latest root /"
        )
