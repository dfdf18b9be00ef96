import pytest
from support.images import ImageProject


@pytest.fixture
def project(envbuild, tiny_base):
    return ImageProject(envbuild, tiny_base)
