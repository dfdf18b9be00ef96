import shutil

import pytest
from support.trees import Tree


@pytest.fixture
def tree(envbuild):
    return Tree(envbuild)


@pytest.fixture(scope="session")
def nvcc():
    return shutil.which("nvcc") or pytest.skip("there is no nvcc")
