import json

import pytest


class Workspace:
    """A manifest whose base and sources the test spells out, with the commands that act on it."""

    def __init__(self, envbuild, directory):
        self.envbuild = envbuild
        self.manifest = directory / "env.yaml"
        self.output = directory / "out" / "env"

    def write(self, keys):
        self.manifest.write_text(json.dumps({"gpus": ["H100"], **keys}))

    def lock(self, keys, *options, **how):
        self.write(keys)
        return self.envbuild("lock", self.manifest, *options, **how)

    def build(self, keys, *options, **how):
        self.write(keys)
        return self.envbuild("build", self.manifest, "--no-verify", "--json", *options, **how)

    def run(self, *command, **how):
        return self.envbuild("run", self.output, "--", *command, **how).stdout

    @property
    def locked(self):
        return json.loads(self.manifest.with_suffix(".lock").read_text())

    @property
    def versions(self):
        return {package["name"]: package.get("version") for package in self.locked["packages"]}

    @property
    def rootfs(self):
        return self.output / "rootfs"

    @property
    def config(self):
        return json.loads((self.output / "config.json").read_text())["process"]


@pytest.fixture
def workspace(envbuild, tmp_path):
    return Workspace(envbuild, tmp_path)
