"""A manifest with a Python index of its own, ready to build."""

import json

from support.wheels import Index


class Project:
    """project = Project(envbuild, tiny_base); project.index.add("web"); project.build(packages=["web"])"""

    def __init__(self, envbuild, base, name="app"):
        self.envbuild = envbuild
        self.base = base
        self.index = Index(envbuild.directory / "index")
        self.manifest = envbuild.directory / f"{name}.yaml"
        self.lock = self.manifest.with_suffix(".lock")
        self.output = envbuild.directory / "out" / name

    def write(self, **keys):
        self.manifest.write_text(json.dumps({"gpus": ["H100"], **self.base.keys(pypi=self.index.url), **keys}))
        return self.manifest

    def build(self, *arguments, status=0, **keys):
        """Returns the report."""
        return self.envbuild(self.write(**keys), "--json", *arguments, status=status).json

    def locked(self, source="pypi"):
        packages = json.loads(self.lock.read_text())["packages"]
        return {package["name"]: package["version"] for package in packages if package["source"] == source}
