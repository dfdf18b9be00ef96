import random
import zipfile

import pytest
from support.server import Server
from support.sourced import SourcedProject
from support.wheels import Index


@pytest.fixture
def index(tmp_path):
    index = Index(tmp_path / "simple")
    payload = {"big/data": random.Random(1).randbytes(1_000_000)}
    index.wheel = index.add("big", "1.0", files=payload, compression=zipfile.ZIP_STORED)
    return index


@pytest.fixture
def server(index):
    with Server(index.root) as server:
        yield server


@pytest.fixture
def project(envbuild, tiny_base, server):
    return SourcedProject(envbuild, tiny_base, pypi=server.url).given(packages=["big"])
