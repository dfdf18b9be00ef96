"""Each job is read by its scheduler's validator, and its command is run."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from support.programs import need

AWKWARD = 'it\'s "50%" of $HOME `id` ${{ x }} $(y)'


@pytest.fixture
def schedule(project, envbuild, tmp_path):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    project.write(name="night").rename(folder / f"{AWKWARD}.yaml")

    def files_for(scheduler, *arguments):
        options = ["--for", scheduler, "--at", "02:30", "--static", "--to", tmp_path / "job", *arguments]
        envbuild("schedule", f"{AWKWARD}.yaml", *options, cwd=folder)
        return sorted((tmp_path / "job").iterdir())

    def assert_rebuilds(command, cwd="/"):
        env = envbuild.env | {"PATH": f"{envbuild.build}:{tmp_path}/bin:{envbuild.env['PATH']}"}
        subprocess.run(command, env=env, cwd=cwd, check=True, capture_output=True)
        assert (folder / "out/night/report.json").exists()

    files_for.assert_rebuilds, files_for.folder = assert_rebuilds, folder
    return files_for


def validate(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_systemd(schedule):
    need("systemd-analyze")
    service, timer = schedule("systemd")
    assert "envbuild-night" not in validate("systemd-analyze", "verify", service, timer)
    assert "OnCalendar=*-*-* 02:30:00" in timer.read_text()
    line = service.read_text().partition("ExecStart=")[2]
    schedule.assert_rebuilds(shlex.split(line.replace("%%", "%").replace("$$", "$")))


def test_cron(schedule):
    need("crontab")
    (table,) = schedule("cron")
    validate("crontab", "-n", table)
    line = table.read_text().splitlines()[-1]
    assert line.startswith("30 2 * * * ") and "%" not in line.replace("\\%", "")
    schedule.assert_rebuilds(["sh", "-c", line.removeprefix("30 2 * * * ").replace("\\%", "%")])


def test_github(schedule):
    (workflow,) = schedule("github")
    validate(sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.github-workflows", workflow)
    script = yaml.safe_load(workflow.read_text())["jobs"]["rebuild"]["steps"][1]["run"]
    assert "${{ x }}" not in script
    schedule.assert_rebuilds(["sh", "-c", script.replace("${{ '${{' }}", "${{")], cwd=schedule.folder)


def test_kubernetes(schedule):
    (cron_job,) = schedule("kubernetes", "--require-gpu")
    validate(sys.executable, "-m", "kubernetes_validate", "--strict", cron_job)
    assert "nvidia.com/gpu" in cron_job.read_text()
    (cron_job,) = schedule("kubernetes", "--image", "registry.example/envbuild")
    container = yaml.safe_load(cron_job.read_text())["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]
    arguments = [argument.replace("$$", "$") for argument in container["args"]]
    schedule.assert_rebuilds(container["command"] + arguments, cwd=schedule.folder)


def test_slurm(schedule, tmp_path):
    (script,) = schedule("slurm")
    assert "#SBATCH --begin=02:30\n" in script.read_text()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sbatch").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/queued\n')
    (tmp_path / "bin/sbatch").chmod(0o755)
    schedule.assert_rebuilds(["sh", script])
    assert (tmp_path / "queued").read_text() == f"{script}\n"


def test_what_a_job_cannot_hold_is_refused(project, envbuild):
    def refusal(*arguments):
        return envbuild("schedule", project.write(), *arguments, status=2).stderr

    assert "systemd, cron" in refusal()
    assert "line break" in refusal("--for", "cron", "--on-failure", "a\nb")
    assert "netrc" in refusal("--for", "cron", "--source", "pypi=http://me:secret@127.0.0.1/simple")
    assert json.loads(envbuild("schedule", project.manifest, "--for", "cron", "--json").stdout)["files"]


def test_a_program_that_uvx_keeps_in_its_cache_is_warned_of(project, envbuild, tmp_path):
    (tmp_path / "uv/venv/bin").mkdir(parents=True)
    (tmp_path / "uv/venv/CACHEDIR.TAG").touch()
    envbuild.binary = shutil.copy(envbuild.binary, tmp_path / "uv/venv/bin")
    assert "cache" not in envbuild("schedule", project.write(), "--for", "cron").stderr
    (tmp_path / "uv/CACHEDIR.TAG").touch()
    assert f"in the cache '{tmp_path}/uv'" in envbuild("schedule", project.write(), "--for", "cron").stderr
