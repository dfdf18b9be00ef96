import pytest
from support.nvcc import real_nvcc
from support.trees import Tree


@pytest.fixture
def tree(envbuild):
    return Tree(envbuild)


@pytest.fixture(scope="session")
def nvcc():
    return real_nvcc()
