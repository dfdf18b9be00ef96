import pytest
from support.nvcc import find_nvcc, real_nvcc


def make_wrapper(path):
    path.write_text(f'#!/bin/sh\nexec "{real_nvcc()}" "$@"\n')
    path.chmod(0o755)


@pytest.mark.parametrize("stand_in", [make_wrapper, lambda path: path.symlink_to(real_nvcc())], ids=["script", "link"])
def test_the_toolkit_is_found_behind_what_path_holds(tmp_path, stand_in):
    stand_in(tmp_path / "nvcc")
    assert find_nvcc(tmp_path / "absent", tmp_path / "nvcc") == str(real_nvcc())
    assert real_nvcc().read_bytes().startswith(b"\x7fELF")


def test_no_nvcc_is_an_empty_answer(tmp_path):
    assert find_nvcc(tmp_path / "absent") == ""
