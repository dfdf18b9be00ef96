"""A project whose sources the test chooses, locked and assembled in separate steps and never verified."""

import json

from support.project import Project


class SourcedProject(Project):
    def __init__(self, envbuild, base, **sources):
        super().__init__(envbuild, base)
        self.sources = sources

    def given(self, **keys):
        self.write(**self.base.keys(**self.sources), **keys)
        return self

    def resolve(self, *arguments, **options):
        return self.envbuild("lock", self.manifest, *arguments, **options)

    def assemble(self, *arguments, **options):
        return self.envbuild("build", self.manifest, "--no-verify", *arguments, **options)

    @property
    def lock_json(self):
        return json.loads(self.lock.read_text())

    def versions(self, role):
        return {entry["name"]: entry["version"] for entry in self.lock_json["packages"] if entry["role"] == role}

    def path(self, inside):
        return self.output / "rootfs" / inside.lstrip("/")

    @property
    def env(self):
        process = json.loads((self.output / "config.json").read_text())["process"]
        return dict(line.split("=", 1) for line in process["env"])

    @property
    def digest(self):
        return json.loads((self.output / "image/index.json").read_text())["manifests"][0]["digest"]
