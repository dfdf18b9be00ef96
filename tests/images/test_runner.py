import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.project import Project

NOBODY = 65534


@pytest.fixture(scope="module")
def built(envbuild_in, runnable_base, namespaces, tmp_path_factory):
    project = Project(envbuild_in(tmp_path_factory.mktemp("runner")), runnable_base)
    project.build("--no-verify", env={"GREETING": "hello"}, cmd=["echo", "default"])
    return project


@pytest.fixture
def run(built):
    def run_script(script, *arguments, **options):
        return built.envbuild("run", built.output, *arguments, "--", "sh", "-c", script, **options)

    return run_script


def listing(root):
    return sorted((str(path), path.lstat().st_mtime_ns) for path in root.rglob("*"))


def test_status_input_and_default_command(built, run):
    assert run("cat; exit 7", input="typed", status=7).stdout == "typed"
    run("kill -SEGV $$", status=128 + signal.SIGSEGV)
    assert built.envbuild("run", built.output).stdout == "default\n"
    assert "cannot run 'absent'" in built.envbuild("run", built.output, "--", "absent", status=127).stderr


def test_only_the_images_variables_are_seen(run):
    seen = run("env; cat /proc/1/environ; true", "--env", "EXTRA=1", env={"SECRET": "hunter2"}).stdout
    assert "GREETING=hello" in seen and "EXTRA=1" in seen
    assert "hunter2" not in seen


def test_the_rootfs_cannot_be_changed(built, run, tmp_path):
    before = listing(built.output)
    for path in ("/new", "/etc/passwd", "/opt/venv/new", "/opt/deep/new"):
        assert "Read-only" in run(f"echo x >> {path}", "-v", f"{tmp_path}:/opt/deep/er", status=2).stderr
    run("echo x > /tmp/a && echo x > ~/a && echo x > /var/tmp/a && echo x > /dev/shm/a")
    assert "CapEff:\t0000000000000000" in run("cat /proc/self/status").stdout
    assert listing(built.output) == before


def test_volumes(run, tmp_path):
    run("echo out > /data/result", "-v", f"{tmp_path}:/data")
    assert (tmp_path / "result").read_text() == "out\n"
    assert run("cat /etc/one", "-v", f"{tmp_path}/result:/etc/one").stdout == "out\n"
    run("echo again > /data/result", "-v", f"{tmp_path}:/data:ro", status=2)
    assert "cannot mount 'absent'" in run("true", "-v", "absent:/data", status=2).stderr


def test_shared_memory_is_not_dockers_64_megabytes(run):
    blocks, size = map(int, run("stat -f -c '%b %S' /dev/shm").stdout.split())
    assert blocks * size > 256 << 20


def test_the_hosts_network_unless_refused(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"python -c \"import socket; socket.create_connection(('localhost', {server.getsockname()[1]}))\""
        run(connect)
        assert "Error" in run(connect, "--network", "none", status=1).stderr


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 42), (signal.SIGKILL, -signal.SIGKILL)])
def test_signals_reach_the_command_and_nothing_is_left(built, sent, status):
    script = "trap 'exit 42' TERM; sleep 600 & echo ready; wait"
    command = [built.envbuild.binary, "run", built.output, "--", "sh", "-c", script]
    with subprocess.Popen(command, env=built.envbuild.env, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(sent)
        # The pipe closes only when `sleep` has gone too.
        assert process.communicate(timeout=30) == ("", None)
        assert process.returncode == status


def test_an_oci_layout_runs_as_its_user(envbuild, runnable_base, namespaces):
    project = Project(envbuild, runnable_base)
    project.build("--no-verify", user="1000", workdir="/srv/app")
    script = "id -u; pwd; touch ~/cache"
    assert envbuild("run", project.output / "image", "--", "sh", "-c", script).stdout == "1000\n/srv/app\n"


def test_an_ordinary_user_builds_the_same_image_and_runs_it(built, envbuild_in):
    if os.geteuid() != 0:
        pytest.skip("the other tests already run as an ordinary user")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.copytree(built.base.root, home / "apt")
        (home / "app.yaml").write_text(built.manifest.read_text().replace(built.base.url, (home / "apt").as_uri()))
        os.chown(home, NOBODY, NOBODY)
        envbuild = envbuild_in(home)
        envbuild.binary = shutil.copy(envbuild.binary, home)
        as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        report = envbuild("app.yaml", "--json", **as_nobody).json
        assert report["image"] in (built.output / "report.json").read_text()
        assert envbuild("run", "out/app", "--", "python", "-c", "print(6 * 7)", **as_nobody).stdout == "42\n"


def test_without_namespaces_the_live_checks_are_skipped_with_the_remedy(built):
    def without_namespaces(*arguments):
        script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
        command = ["unshare", "-Ur", "sh", "-c", script, "sh", built.envbuild.binary, *arguments]
        return subprocess.run(command, env=built.envbuild.env, capture_output=True, text=True)

    verified = without_namespaces("verify", built.output, "--json")
    assert verified.returncode == 0, verified.stderr
    assert '"verdict": "partial"' in verified.stdout and "sysctl user.max_user_namespaces" in verified.stdout
    assert without_namespaces("run", built.output, "--", "true").returncode == 5
