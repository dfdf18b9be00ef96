"""`bytecode`: what is compiled, that Python uses it and never a stale one, and what a change costs."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.images import ImageProject, Output
from support.layouts import with_layers
from support.tars import tar_of

SCRIPT = Path(__file__).parents[2] / "builder/assemble/compile_bytecode.py"
NO_NAMESPACES = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
NOEXEC = 'mount --bind noexec noexec && mount -o remount,bind,noexec noexec && exec "$@"'
DEBUG = {"env": {"ENVBUILD_DEBUG": "1"}}
PACKAGES = ["web==1.0", "codec", "large"]
WEB = {
    "web/__init__.py": "",
    "web/cli.py": "answer = 'wheel'\n",
    "web/shared.py": "answer = 'web'\n",
    "web/saved.py": b"# coding: latin-1\r\nanswer = '\xe9' is '\\d'",
    "web/old.py": "print 'not Python 3'\n",
    "web/template.py": "{% if name %}\n",
    "web/binary.py": b"\0\xff",
    "web/deep.py": "x = " + "-" * 100000 + "1",
}
# Prints the sources that had to be compiled.
AUDIT = """import sys
sys.addaudithook(lambda event, details: event == "compile" and str(details[1]).endswith(".py") and print(details[1]))
"""


@pytest.fixture(scope="module")
def app(envbuild_in, runnable_base, namespaces, tmp_path_factory):
    project = ImageProject(envbuild_in(tmp_path_factory.mktemp("bytecode")), runnable_base)
    project.index.add("web", "1.0", files=WEB)
    project.index.add("web", "2.0", files=WEB | {"web/cli.py": "answer = 'newer'\n"})
    project.index.add("codec", files={"web/shared.py": "answer = 'codec'\n", "codec.py": ""})
    project.index.add("large", files={"large/data": bytes(17 << 20), "large/__init__.py": ""})
    project.first = project.build(packages=PACKAGES, bytecode=True, output="first")
    return project


def python(project, built, code, *flags):
    return project.envbuild("run", built.folder, *flags, "--", "python", "-c", AUDIT + code).stdout.splitlines()


def compiled(built):
    return re.findall(r"compiled the bytecode of (.*)", built.log)


def test_it_is_used_and_what_does_not_compile_is_passed_over(app):
    names = [path.name.split(".")[0] for path in (app.first.site / "web/__pycache__").iterdir()]
    assert sorted(names) == ["__init__", "cli", "saved", "shared"]
    code = "import json, large, web.saved, web.shared; print(web.shared.answer)"
    assert python(app, app.first, code) == ["web"]
    assert "without bytecode" not in app.first.log


def test_an_edit_of_the_same_size_and_time_is_seen(app):
    copy = app.folder / "edited"
    subprocess.run(["cp", "-a", app.first.site / "web", copy], check=True)
    (copy / "cli.py").write_text("answer = 'edits'\n")
    subprocess.run(["touch", "-r", app.first.site / "web/cli.py", copy / "cli.py"], check=True)
    volume = f"{copy}:/{app.first.site.relative_to(app.first.rootfs)}/web"
    assert python(app, app.first, "import web.cli; print(web.cli.answer)", "-v", volume)[-1] == "edits"


def test_a_change_compiles_and_packs_one_package(app):
    changed = app.build(run=DEBUG, packages=["web==2.0", *PACKAGES[1:]], bytecode=True)
    assert compiled(changed) == ["web 2.0"]
    assert len(changed.layers.keys() - app.first.layers.keys()) == 2  # and the records


def test_the_digest_is_the_same_warm_and_with_one_job(app):
    warm = app.build(run=DEBUG, packages=PACKAGES, bytecode="auto").check()
    assert not compiled(warm) and warm.digest == app.first.digest
    assert app.build("--cache", "other-cache", "-j", "1", output="again").digest == app.first.digest


def test_a_large_package_keeps_its_layer_and_a_build_without_says_the_cost(app):
    def layer_of_large(built):
        history = zip(built.config["history"], built.manifest["layers"], strict=True)
        return next(layer["digest"] for entry, layer in history if re.search(r"(?<!of )large 1.0", str(entry)))

    plain = app.build(packages=PACKAGES)
    assert layer_of_large(plain) == layer_of_large(app.first)
    assert len([line for line in plain.log.splitlines() if "`bytecode: auto`" in line]) == 1


def test_sources_that_files_and_steps_replace_are_compiled_anew(app):
    site = f"/{app.first.site.relative_to(app.first.rootfs)}"
    (app.folder / "src").mkdir()
    for name in ["cli", "src/mine", "src/private"]:
        (app.folder / f"{name}.py").write_text("answer = 'files'\n")
    files = [
        {"from": "cli.py", "to": f"{site}/web/cli.py"},
        {"from": "src", "to": "/app", "owner": "late"},
        {"from": "src/private.py", "to": "/app/private.py", "mode": "600", "owner": "late"},
    ]
    steps = [
        f"echo \"answer = 'step'\" | tee {site}/web/shared.py {site}/added.py /app/mine.py",
        ": useradd late; echo late:x:1234:1234::/:/bin/sh >>/etc/passwd; echo late:x:1234: >>/etc/group",
    ]
    built = app.build(packages=PACKAGES, bytecode=True, files=files, steps=steps, workdir="/app")
    code = "import web.cli as a, web.shared as b, added, mine; print(a.answer, b.answer, added.answer, mine.answer)"
    assert python(app, built, code) == ["files step step step"]
    members = {member.name.split(".")[0]: member for member, _ in built.members() if member.name.startswith("app/__")}
    assert members["app/__pycache__"].uid == 1234
    assert (members["app/__pycache__/private"].uid, members["app/__pycache__/private"].mode) == (1234, 0o600)


def test_a_base_whose_python_needs_its_library_path(app):
    first = app.build(env={"LD_LIBRARY_PATH": "/opt/own"}, output="parent")
    (library,) = first.rootfs.glob("usr/lib/*/libm.so.6")
    whiteout = str(library.relative_to(first.rootfs).with_name(".wh.libm.so.6"))
    moved = tar_of({whiteout: b"", "opt/own/libm.so.6": library.read_bytes()})
    layout = with_layers(SimpleNamespace(output=first.folder), app.folder / "moved", moved)
    built = app.build(base=f"oci:{layout}", packages=["codec"], bytecode=True)
    assert python(app, built, "import json, codec") == []


@pytest.mark.parametrize(
    ("variable", "value", "warns"),
    [("PYTHONOPTIMIZE", "2", True), ("PYTHONOPTIMIZE", "0", False), ("PYTHONPYCACHEPREFIX", "/tmp/cache", True)],
)
def test_a_variable_that_makes_python_pass_it_over_is_named(app, variable, value, warns):
    built = app.build(packages=PACKAGES, bytecode=True, env={variable: value})
    assert (f"Python will not use the bytecode, since the image sets {variable}" in built.log) == warns
    assert bool(python(app, built, "import large")) == warns


def test_without_namespaces_auto_builds_and_true_says_what_to_do(app):
    def build(choice):
        app.write(packages=["codec"], bytecode=choice)
        command = ["unshare", "-Urm", "sh", "-c", NO_NAMESPACES, "sh", app.envbuild.binary, *app.arguments()]
        return subprocess.run(command, cwd=app.folder, env=app.envbuild.env, capture_output=True, text=True)

    refused = build(True)
    assert refused.returncode == 5 and "max_user_namespaces" in refused.stderr and "`bytecode: auto`" in refused.stderr
    done = build("auto")
    assert done.returncode == 0 and "the image gets no bytecode" in done.stderr
    assert Output(app.folder / "out").digest == app.build(packages=["codec"]).digest


def test_a_noexec_filesystem_is_named_and_fails_no_healthy_build(app):
    def on_noexec(*arguments):
        command = ["unshare", "-Urm", "sh", "-c", NOEXEC, "sh", app.envbuild.binary, *arguments]
        return subprocess.run(command, cwd=app.folder, env=app.envbuild.env, capture_output=True, text=True)

    (app.folder / "noexec").mkdir()
    done = on_noexec(app.write(packages=["codec"], bytecode="auto"), "-o", "noexec/out", "--json")
    assert done.returncode == 0 and re.search("the image gets no bytecode.*noexec", done.stderr)
    (imports,) = [check for check in json.loads(done.stdout)["checks"] if check["name"] == "imports"]
    assert imports["status"] == "skipped" and "mounted noexec" in imports["reason"]
    refused = on_noexec("run", "noexec/out", "--", "python", "-V")
    assert refused.returncode == 5 and "mounted noexec" in refused.stderr


def test_auto_leaves_a_python_that_does_not_start_to_the_checks(project, namespaces):
    (project.folder / "main.py").write_text("")
    keys = {"files": [{"from": "main.py", "to": "/app/main.py"}]}
    assert "`bytecode: auto`" in project.refuse(5, bytecode=True, **keys)
    assert "the image gets no bytecode" in project.build(bytecode="auto", **keys).log


def test_a_python_that_files_removed_is_named(project):
    (project.folder / "bin").mkdir()
    (project.folder / "bin/python3.11").symlink_to("gone")
    (project.folder / "bin/main.py").write_text("")
    files = [{"from": "bin", "to": "/usr/bin"}]
    assert "the image has no '/usr/bin/python3.11'" in project.refuse(2, bytecode=True, files=files)


def test_init_turns_it_on(envbuild):
    assert "\nbytecode: auto\n" in envbuild("init", "-").stdout


def test_a_result_does_not_depend_on_what_was_compiled_before(tmp_path):
    def results(*sources):
        fields = [field for source in sources for field in (b"/module.py", source)]
        stdin = b"".join(len(field).to_bytes(8, "little") + field for field in fields)
        command = [sys.executable, "-S", "-c", SCRIPT.read_text(), tmp_path / "results"]
        subprocess.run(command, input=stdin, env={"PYTHONHASHSEED": "0"}, check=True)
        return (tmp_path / "results").read_bytes()

    source = "x = ['é', 'ÿ', '{', y in {None, 'a', 'b', (None, 1)}]".encode()
    assert results("é = ÿ = f'{1}'".encode(), source).endswith(results(source))
