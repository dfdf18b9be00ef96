"""Versions, specifiers, markers and wheel tags against the `packaging` library, on seeded random input."""

import itertools
import random
import subprocess

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, Specifier
from packaging.version import InvalidVersion, Version

ROWS = 20000
ENVIRONMENT = {
    "python_version": "3.11",
    "python_full_version": "3.11.2",
    "implementation_name": "cpython",
    "platform_machine": "x86_64",
    "platform_system": "Linux",
    "sys_platform": "linux",
    "os_name": "posix",
    "extra": "fast",
}


@pytest.fixture
def check(envbuild, tmp_path):
    def check_rows(rows):
        table = tmp_path / "table.txt"
        table.write_text("".join(" | ".join(row) + "\n" for row in rows))
        done = subprocess.run([envbuild.build / "tests/python_rules_test", table], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:2000]

    return check_rows


def answer(truth):
    return "yes" if truth else "no"


def sign(a, b):
    return "<" if a < b else ">" if a > b else "="


def random_version(chance):
    def maybe(*choices):
        return chance.choice(choices) if chance.random() < 0.3 else ""

    release = ".".join(chance.choice(["0", "1", "1", "10", "01"]) for _ in range(chance.randint(1, 3)))
    return (
        maybe("", "", "v", "1!")
        + release
        + maybe("a1", "b", "rc2", ".RC.1", "-alpha_1", "c1", "pre1", "preview")
        + maybe(".post1", "-1", "_rev2", "r", ".post0")
        + maybe(".dev1", "dev", "-dev.2")
        + maybe("+cu128", "+1", "+cu.10", "+CU_9", "+01")
    )


def test_version_order(check):
    chance = random.Random(1)
    pairs = [(random_version(chance), random_version(chance)) for _ in range(ROWS)]
    check(("order", a, b, sign(Version(a), Version(b))) for a, b in pairs)


def test_version_validity(check):
    def row(text):
        try:
            Version(text)
        except InvalidVersion:
            return "order", text, text, "invalid"
        return "order", text, text, "="

    chance = random.Random(2)
    pieces = ["1", "0", ".", ".", "-", "_", "a", "rc", "post", "dev", "+", "!", "v", "x"]
    check(row("1" + "".join(chance.choices(pieces, k=chance.randint(0, 5)))) for _ in range(ROWS))


def test_specifiers(check):
    def rows(chance):
        for _ in range(ROWS * 3):
            operator = chance.choice(["==", "!=", "~=", "<", "<=", ">", ">="])
            text = operator + random_version(chance) + chance.choice(["", "", ".*"])
            version = random_version(chance)
            try:
                yield "accepts", text, version, answer(Specifier(text).contains(version, prereleases=True))
            except InvalidSpecifier:
                continue

    check(rows(random.Random(3)))


def random_marker(chance, depth=0):
    if depth < 3 and chance.random() < 0.5:
        joined = f"{random_marker(chance, depth + 1)} {chance.choice(['and', 'or'])} {random_marker(chance, depth + 1)}"
        return chance.choice([joined, f"({joined})"])
    if chance.random() < 0.5:
        operator = chance.choice(["==", "!=", "<", "<=", ">", ">=", "~="])
        version = chance.choice(["3.9", "3.11", "3.11.2", "3.11.10", "3.12"])
        return f"{chance.choice(['python_version', 'python_full_version'])} {operator} '{version}'"
    value = chance.choice(["linux", "Linux", "x86_64 aarch64", "x86_64", "posix", "Fast", "cpython"])
    return f'{chance.choice(list(ENVIRONMENT)[2:])} {chance.choice(["==", "!=", "in", "not in"])} "{value}"'


def test_markers(check):
    chance = random.Random(4)
    markers = [random_marker(chance) for _ in range(ROWS // 10)]
    check(("holds", marker, "fast", answer(Marker(marker).evaluate(ENVIRONMENT))) for marker in markers)


def test_wheel_tags(check):
    platforms = [f"manylinux_2_{minor}_x86_64" for minor in (36, 28, 17, 5)] + ["linux_x86_64"]
    best_first = [
        *map(str, tags.cpython_tags((3, 11), ["cp311"], platforms)),
        *map(str, tags.compatible_tags((3, 11), "cp311", platforms)),
    ]
    others = itertools.product(
        ["cp311", "cp312", "cp310", "py3", "py312", "py2", "pp311"],
        ["cp311", "cp310", "abi3", "none"],
        [*platforms, "manylinux_2_37_x86_64", "manylinux_2_28_aarch64", "win_amd64"],
    )
    check(("installs", tag, answer(tag in best_first)) for tag in map("-".join, others))
    check(("prefers", better, worse, ">") for better, worse in itertools.pairwise(best_first))
