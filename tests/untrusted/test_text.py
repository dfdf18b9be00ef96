"""Names from packages stay text. JUnit and Markdown are tested beside their writers."""

import re
import shlex

import pytest
from support.elf import Library, Symbol
from support.trees import EXTENSION, SITE, Tree

SHELL = "a;$(id)&'b"
TERMINAL = "\x1b]0;title\x07\x9b2J\r\u202e"


def assert_commands_are_inert(fix):
    commands = re.findall("`(.*?)`", fix)
    assert any("$(id)" in command for command in commands), fix
    for command in commands:
        words = shlex.shlex(command, posix=True, punctuation_chars=True)
        assert not {";", "&", "(", ")"} & set(words), command


@pytest.mark.parametrize(
    "log",
    [
        "ImportError: /site-packages/a;$(id)/b;$(id).so: undefined symbol: _ZN3c104cuda5checkEv",
        "ImportError: /a;$(id).so: cannot enable executable stack as shared object requires: Invalid argument",
        "ImportError: liba;$(id).so: cannot open shared object file: No such file or directory",
    ],
)
def test_commands_that_explain_suggests(envbuild, log):
    for finding in envbuild("explain", "--json", input=log, status=None).json["findings"]:
        if "$(id)" in finding["fix"]:
            assert_commands_are_inert(finding["fix"])


def test_the_command_for_a_missing_library(envbuild):
    tree = Tree(envbuild)
    tree.package("ops", files={"ops/__init__.py": "from . import _C", f"ops/{EXTENSION}": extension(needs=[SHELL])})
    (finding,) = tree.findings()
    assert_commands_are_inert(finding["fix"])


def extension(**library):
    return bytes(Library(exports=[Symbol("PyInit__C")], **library))


def test_a_terminal_is_sent_no_commands(envbuild):
    tree = Tree(envbuild)
    library = extension(needs=[f"lib{TERMINAL}.so"], imports=[TERMINAL])
    tree.package(f"ops{TERMINAL}", TERMINAL, files={"ops/__init__.py": "from . import _C", f"ops/{EXTENSION}": library})
    tree.write(f"{SITE}/{TERMINAL}.pth", TERMINAL)
    outputs = [
        envbuild("verify", tree.root, "--static", status=1),
        envbuild("verify", tree.root, "--static", "--gpu", TERMINAL, status=2),
        envbuild("explain", input=f"OSError: /{TERMINAL}.so: undefined symbol: {TERMINAL}", status=None),
        envbuild("capture", tree.root, "--static", "--offline", "-o", "bug.tar", status=None),
    ]
    assert "\\x1b]0;title" in outputs[0].stdout
    for done in outputs:
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x9b\u202e"), done
