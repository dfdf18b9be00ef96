"""Runs each cmocka program, which `make test` has compiled."""

import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", sorted(source.stem for source in Path(__file__).parent.glob("*_test.c")))
def test_program(envbuild, name):
    done = subprocess.run(
        [envbuild.build / "tests" / name], cwd=envbuild.checkout, env=envbuild.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
