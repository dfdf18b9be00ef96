"""Manifests, locks and indexes past their limits are refused in little memory."""

import hashlib
import struct

import pytest
from support.conda import SUBDIR, Channel, zstd
from support.debs import HOST_ARCH, Deb, write_tiny_base
from support.server import Server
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
        {"m.yaml": NAMING + "0", **{str(level): f"-r {level + 1}\n" * 10 for level in range(10)}, "10": "#"},
        "more than 1000 files",
    ),
    "TOML nesting": ({"m.yaml": NAMING + "pylock.toml", "pylock.toml": "a = " + "[" * 100_000}, "nested too deeply"),
    "TOML values": (
        {"m.yaml": NAMING + "pylock.toml", "pylock.toml": "a = [" + "''," * 2_000_000},
        "limit of 2000000 keys and values",
    ),
    "manifest values": ({"m.yaml": "gpus: H100\nsystem: [" + "git," * 20_001 + "]"}, "limit of 20000 values"),
    "requirements size": ({"m.yaml": NAMING + "r.txt", "r.txt": 17 * MIB}, "limit of 16 MiB"),
    "include depth": (
        {"m.yaml": NAMING + "0", **{str(level): f"-r {level + 1}" for level in range(25)}},
        "20 levels of them",
    ),
    "marker": ({"m.yaml": NAMING + "r", "r": "web; " + "os_name == 'a' or " * 300 + "os_name == 'b'"}, "256 terms"),
    "marker nesting": ({"m.yaml": NAMING + "r", "r": "web; " + "(" * 100_000}, "limit of 256 terms"),
    "TOML size": ({"m.yaml": NAMING + "pylock.toml", "pylock.toml": 65 * MIB}, "limit of 64 MiB"),
    "JSON nesting": ({"m.yaml": "gpus: H100", "m.lock": "[" * 100_000}, "maximum parsing depth"),
    "lock size": ({"m.yaml": "gpus: H100", "m.lock": 33 * MIB}, "limit of 32 MiB"),
}


def write_sparse(path, size, ending=b""):
    with path.open("wb") as file:
        file.truncate(size)
        file.seek(size)
        file.write(ending)


@pytest.mark.parametrize("name", INPUTS)
def test_an_input_past_its_limit(envbuild, tmp_path, name):
    files, message = INPUTS[name]
    for file, content in files.items():
        write_sparse(tmp_path / file, content) if isinstance(content, int) else (tmp_path / file).write_text(content)
    assert message in envbuild("build", "m.yaml", "--locked", "--offline", status=2, **cap_memory(envbuild)).stderr


def refusal(project, status=4):
    return project.resolve("-j2", status=status, **cap_memory(project.envbuild, 512)).stderr


@pytest.mark.parametrize(
    "file, start, filler, mebibytes, message",
    [
        ("repodata_shards.msgpack.zst", b"\xdd\xff\xff\xff\xff", b"\0", 30, "limit of 2000000 values"),
        ("repodata_shards.msgpack.zst", b"\x90", b"\x91", 4096, "limit of 33554432 bytes"),
        ("repodata_shards.msgpack.zst", b"\x91", b"\x91", 1, "limit of 32 levels"),
        ("repodata.json.zst", b'{"packages": {"a": {"name": "', b"a", 4096, "larger than the limit of 1 MiB"),
    ],
    ids=["values", "size", "nesting", "record"],
)
def test_a_conda_index_past_a_limit(envbuild, tiny_base, tmp_path, file, start, filler, mebibytes, message):
    url = Channel(tmp_path / "channel").publish()
    (tmp_path / "channel" / SUBDIR / file).write_bytes(zstd(start) + zstd(filler * MIB) * mebibytes)
    project = SourcedProject(envbuild, tiny_base, **{"conda-forge": url}).given(python="3.12")
    assert message in refusal(project)


def test_a_debian_index_with_a_huge_stanza(envbuild, tmp_path):
    base = write_tiny_base(tmp_path / "apt", [Deb("evil", fields={"Provides": "a" * 9 * MIB})])
    assert "a stanza is larger than the limit of 8 MiB" in refusal(SourcedProject(envbuild, base).given())


@pytest.mark.parametrize("field, message", [("Description", "limit of 512 MiB"), ("Depends", "limit of 128 MiB")])
def test_a_huge_debian_index(envbuild, tmp_path, field, message):
    base = write_tiny_base(tmp_path / "apt")
    bomb = zstd(f"Package: evil\n{field}: {'a' * 16_384}\n\n".encode() * 64) * 4096
    suite, name = base.root / "dists/bookworm", f"main/binary-{HOST_ARCH}/Packages.zst"
    (suite / name).write_bytes(bomb)
    fields = (suite / "Release").read_text().partition("SHA256:")[0]
    (suite / "Release").write_text(f"{fields}SHA256:\n {hashlib.sha256(bomb).hexdigest()} {len(bomb)} {name}\n")
    assert message in refusal(SourcedProject(envbuild, base).given())


def test_a_huge_index_page(envbuild, tiny_base, tmp_path):
    (tmp_path / "simple/web").mkdir(parents=True)
    write_sparse(tmp_path / "simple/web/index.html", 3 << 30)
    with Server(tmp_path / "simple") as server:
        for url in server.url, (tmp_path / "simple").as_uri():
            assert "2147483648 bytes" in refusal(SourcedProject(envbuild, tiny_base, pypi=url).given(packages=["web"]))
    assert server.sent() < 100 * MIB


@pytest.mark.parametrize("start", ['{"meta": [', '{"files": [['])
def test_an_index_page_with_a_huge_value(envbuild, tiny_base, tmp_path, start):
    (tmp_path / "simple/web").mkdir(parents=True)
    (tmp_path / "simple/web/index.html").write_text(start + "{}," * 5_000_000)
    project = SourcedProject(envbuild, tiny_base, pypi=(tmp_path / "simple").as_uri()).given(packages=["web"])
    assert "limit of 2 MiB" in refusal(project)


def test_a_wheel_with_a_huge_directory(envbuild, tiny_base, tmp_path):
    size = 3 << 30
    write_sparse(tmp_path / "web-1-py3-none-any.whl", 65 * MIB, struct.pack("<4s4xHHII2x", b"PK\5\6", 1, 1, size, 0))
    project = SourcedProject(envbuild, tiny_base, pypi="none").given(packages=["./web-1-py3-none-any.whl"])
    assert "zip directory is larger than the limit of 64 MiB" in refusal(project)


def test_an_sdist_with_a_huge_project_file(envbuild, tiny_base, tmp_path):
    index = Index(tmp_path / "simple")
    index.add_sdist("web", files={"pyproject.toml": bytes(17 * MIB)})
    project = SourcedProject(envbuild, tiny_base, pypi=index.url).given(packages=["web"], extensions=["web"])
    assert "limit of 16777216 bytes" in refusal(project)


def test_a_wheel_with_huge_metadata(envbuild, tiny_base, tmp_path):
    index = Index(tmp_path / "simple", metadata=False)
    index.add("web", requires=["a" * 17 * MIB])
    assert "limit" in refusal(SourcedProject(envbuild, tiny_base, pypi=index.url).given(packages=["web"]))


def test_a_wheel_with_too_many_extras(envbuild, tiny_base, tmp_path):
    index = Index(tmp_path / "simple")
    index.add("web", requires=[f"codec; extra == 'e{number}'" for number in range(1001)])
    project = SourcedProject(envbuild, tiny_base, pypi=index.url).given(packages=["web"])
    assert "limit of 1000 extras" in refusal(project, status=3)
