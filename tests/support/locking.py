"""Locking a Project, for tests that stop at the lock."""

import json


def lock(project, *arguments, status=0, **keys):
    """Returns the lock, or for another status the message."""
    result = project.envbuild("lock", project.write(**keys), *arguments, status=status)
    return result.stderr if status else json.loads(project.lock.read_text())


def sources(project, **named):
    """The manifest's `sources`: the project's own, and these."""
    return project.base.keys(pypi=project.index.url)["sources"] | named


def entry(locked, name):
    return next(package for package in locked["packages"] if package["name"] == name and package["source"] != "apt")
