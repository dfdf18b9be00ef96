"""Replays the fuzzers' seeds, and every input that once made one of them fail."""

import subprocess
from pathlib import Path

import pytest
from support.untrusted import cap_memory

HERE = Path(__file__).parent


@pytest.mark.parametrize("case", sorted(HERE.glob("cases/*/*")), ids=lambda case: f"{case.parent.name}/{case.name}")
def test_case(envbuild, case):
    command = [envbuild.build / "tests/fuzz_replay", case.parent.name, case]
    done = subprocess.run(command, env=envbuild.env, capture_output=True, timeout=60, **cap_memory(envbuild))
    assert done.returncode == 0, done.stderr.decode(errors="replace")
