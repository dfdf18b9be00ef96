"""Manifests, locks and indexes past their limits are refused in little memory."""

import pytest
from support.conda import SUBDIR, Channel, zstd
from support.debs import Deb, write_tiny_base
from support.sourced import SourcedProject
from support.untrusted import MIB, cap_memory
from support.wheels import Index

ALIASES = "".join(f"- &a{level + 1} [{f'*a{level},' * 10}]\n" for level in range(12))
NAMING = "gpus: H100\nrequirements: "
INPUTS = {
    "aliases": ({"m.yaml": f"packages:\n- &a0 web\n{ALIASES}"}, "aliases written out"),
    "nesting": ({"m.yaml": "gpus: " + "[" * 100_000}, "limit of 32 levels"),
    "manifest size": ({"m.yaml": "#" * 5 * MIB}, "limit of 4 MiB"),
    "requirements": ({"m.yaml": NAMING + "r.txt", "r.txt": "web\n" * 20_001}, "limit of 20000"),
    "includes": (
        {"m.yaml": NAMING + "0", **{str(level): f"-r {level + 1}\n" * 10 for level in range(10)}, "10": ""},
        "more than 1000 files",
    ),
    "TOML nesting": ({"m.yaml": NAMING + "pylock.toml", "pylock.toml": "a = " + "[" * 100_000}, "nested too deeply"),
    "TOML values": (
        {"m.yaml": NAMING + "pylock.toml", "pylock.toml": "a = [" + "''," * 2_000_000},
        "limit of 2000000 keys and values",
    ),
    "lock size": ({"m.yaml": "gpus: H100", "m.lock": " " * 33 * MIB}, "limit of 32 MiB"),
}


@pytest.mark.parametrize("name", INPUTS)
def test_an_input_past_its_limit(envbuild, tmp_path, name):
    files, message = INPUTS[name]
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    assert message in envbuild("build", "m.yaml", "--locked", "--offline", status=2, **cap_memory(envbuild)).stderr


def refusal(project, status=4):
    return project.resolve("-j2", status=status, **cap_memory(project.envbuild, 512)).stderr


def test_a_conda_shard_of_too_many_values(envbuild, tiny_base, tmp_path):
    url = Channel(tmp_path / "channel").publish("shards")
    endless_list = b"\xdd\xff\xff\xff\xff" + bytes(30 * MIB)
    (tmp_path / "channel" / SUBDIR / "repodata_shards.msgpack.zst").write_bytes(zstd(endless_list))
    project = SourcedProject(envbuild, tiny_base, **{"conda-forge": url}).given(python="3.12")
    assert "limit of 2000000 values" in refusal(project)


def test_a_debian_index_with_a_huge_stanza(envbuild, tmp_path):
    base = write_tiny_base(tmp_path / "apt", [Deb("evil", fields={"Provides": "a" * 9 * MIB})])
    assert "a stanza of over 8 MB" in refusal(SourcedProject(envbuild, base).given())


def test_a_wheel_with_huge_metadata(envbuild, tiny_base, tmp_path):
    index = Index(tmp_path / "simple", metadata=False)
    index.add("web", requires=["a" * 17 * MIB])
    assert "limit" in refusal(SourcedProject(envbuild, tiny_base, pypi=index.url).given(packages=["web"]))


def test_a_wheel_with_too_many_extras(envbuild, tiny_base, tmp_path):
    index = Index(tmp_path / "simple")
    index.add("web", requires=[f"codec; extra == 'e{number}'" for number in range(1001)])
    project = SourcedProject(envbuild, tiny_base, pypi=index.url).given(packages=["web"])
    assert "limit of 1000 extras" in refusal(project, status=3)
