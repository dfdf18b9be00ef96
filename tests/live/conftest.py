import pytest
from support.live import Standins, Venv


@pytest.fixture(scope="session")
def standins(tmp_path_factory):
    return Standins(tmp_path_factory.mktemp("standins"))


@pytest.fixture
def venv(envbuild, tmp_path, standins):
    sanitized = envbuild.build / "tests/envbuild-verify"
    return Venv(tmp_path, sanitized if sanitized.exists() else envbuild.build / "envbuild-verify", standins)


@pytest.fixture
def nccl_venv(venv):
    venv.install_cuda("nvidia-nccl-cu13")
    return venv
