import json
import os

import pytest
from support.programs import need, run


@pytest.fixture(scope="module")
def installed(envbuild_in, tmp_path_factory):
    """The Debian package, unpacked."""
    need("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("installed")
    build = os.path.relpath(envbuild_in.build, envbuild_in.checkout)
    # The programs stay as they are: other tests are running them.
    keep = ["-o", f"{build}/envbuild", "-o", f"{build}/envbuild-verify"]
    run("make", "-C", envbuild_in.checkout, *keep, "install", f"BUILD={build}", "PREFIX=/usr", f"DESTDIR={folder}/tree")
    run("sh", envbuild_in.checkout / "scripts/make-deb.sh", folder / "tree", folder)
    (package,) = folder.glob("envbuild_*.deb")
    assert "libarchive" in run("dpkg-deb", "-f", package, "Depends")
    run("dpkg-deb", "-x", package, folder / "root")
    return folder / "root/usr"


def test_the_installed_program_builds_the_same_image(installed, project, envbuild):
    digest = project.build("--static")["image"]
    envbuild.binary = installed / "bin/envbuild"
    assert project.build("--static", "--cache", "other", "-o", "again")["image"] == digest


def test_the_man_page_and_the_schema(installed):
    need("man")
    assert "--require-gpu" in run("man", "--warnings", "-l", installed / "share/man/man1/envbuild.1", env=os.environ)
    (schema,) = installed.glob("share/envbuild/*.schema.json")
    assert "gpus" in json.loads(schema.read_text())["properties"]


@pytest.mark.parametrize(("words", "expected"), [("ver", "verify"), ("lock --upgrade-", "--upgrade-package")])
def test_bash_completes(installed, words, expected):
    script = f"""shopt -s extglob; . {installed}/share/bash-completion/completions/envbuild
        COMP_WORDS=(envbuild {words}); COMP_CWORD={len(words.split())}; _envbuild; echo ${{COMPREPLY[@]}}"""
    assert run("bash", "-c", script, cwd=installed) == f"{expected}\n"


def test_zsh_completes(installed):
    need("zsh")
    script = f"""_arguments() {{ print -l -- "$@" }}; words=(envbuild push -); CURRENT=3
        complete() {{ . {installed}/share/zsh/vendor-completions/_envbuild }}; complete"""
    assert "*--force[push even" in run("zsh", "-c", script)
