"""Replays the seeds that are kept as text, and every input that once made a fuzzer fail."""

import subprocess
from pathlib import Path

import pytest
from fuzz.seeds import named_files
from support.untrusted import cap_memory

HERE = Path(__file__).parent


def replay(envbuild, target, *files):
    command = [envbuild.build / "tests/fuzz_replay", target, *files]
    done = subprocess.run(command, env=envbuild.env, capture_output=True, timeout=60, **cap_memory(envbuild))
    assert done.returncode == 0, done.stderr.decode(errors="replace")


@pytest.mark.parametrize("case", sorted(HERE.glob("cases/*/*")), ids=lambda case: f"{case.parent.name}/{case.name}")
def test_case(envbuild, case):
    replay(envbuild, case.parent.name, case)


@pytest.mark.parametrize("target", ["config", "metadata"])
def test_seeds(envbuild, tmp_path, target):
    for number, seed in enumerate(named_files(target)):
        (tmp_path / f"seed-{number}").write_text(seed)
    replay(envbuild, target, *tmp_path.glob("seed-*"))
