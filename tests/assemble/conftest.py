import pytest
from support.images import Project


@pytest.fixture
def project(envbuild, tiny_base):
    return Project(envbuild, tiny_base)
