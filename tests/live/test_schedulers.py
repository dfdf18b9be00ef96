"""Under a real Slurm with two nodes and a real mpirun, all on loopback, and the files that we ship for clusters."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
import xml.etree.ElementTree as xml

import pytest
import yaml
from support.live import Report, finish
from support.server import free_port

# The nodes are named by addresses, so that their names resolve on any machine.
SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=127.0.0.1 NodeAddr={address} Port={ports[1]} Gres=gpu:1
NodeName=127.0.0.2 NodeAddr={address} Port={ports[2]} Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES
"""
# Gives each node a GPU of its own, and the second a fault if one is asked for.
TASK_PROLOG = """#!/bin/sh
[ "$SLURMD_NODENAME" = 127.0.0.2 ] && echo "export STANDIN_FIRST_UUID=16" && echo "export STANDIN_FAULT=$NODE2_FAULT"
exit 0
"""


def require(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        (pytest.fail if os.environ.get("ENVBUILD_MUST_RUN") else pytest.skip)(f"{missing[0]} is not installed")


def wait_until(condition, log):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """The variables with which Slurm's commands reach this cluster."""
    require("slurmctld", "slurmd", "srun", "munged")
    folder = tmp_path_factory.mktemp("slurm")
    settings = {"host": socket.gethostname().split(".")[0], "user": getpass.getuser(), "folder": folder}
    settings["address"] = socket.gethostbyname(socket.gethostname())  # the only one that the daemons listen on
    (folder / "slurm.conf").write_text(SLURM_CONF.format(ports=[free_port() for _ in range(3)], **settings))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    (folder / "prolog").write_text(TASK_PROLOG)
    (folder / "prolog").chmod(0o755)
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "munge.key").chmod(0o600)
    variables = {"SLURM_CONF": f"{folder}/slurm.conf", "SLURM_TASK_PROLOG": f"{folder}/prolog"}
    env, log, daemons = os.environ | variables, folder / "log", []

    def start(*command):
        with log.open("a") as output:
            daemons.append(subprocess.Popen(command, env=env, stdout=output, stderr=output))

    def idle_nodes():
        return subprocess.run(
            ["sinfo", "-hN", "-tidle", "-o%t"], env=env, capture_output=True, text=True
        ).stdout.split()

    try:
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{flag}={folder}/munge.{name}" for flag, name in files.items()))
        wait_until((folder / "munge.socket").exists, log)
        start("slurmctld", "-D")
        for node in ("127.0.0.1", "127.0.0.2"):
            start("slurmd", "-D", "-N", node)
        wait_until(lambda: idle_nodes() == ["idle", "idle"], log)
        yield variables
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()


def launch(venv, *command, status=0, **variables):
    options = {"env": venv.environment(**variables), "cwd": venv.folder, "capture_output": True, "text": True}
    done = subprocess.run(command, timeout=300, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def test_srun_gives_one_report_that_names_the_bad_node(slurm, nccl_venv):
    command = ["srun", "--nodes=2", nccl_venv.verifier, "--json"]
    report = Report(json.loads(launch(nccl_venv, *command, status=1, NODE2_FAULT="wrong-kernel", **slurm)))
    assert report.only_error("kernel-failed")["node"] == "127.0.0.2"
    assert report.status("nccl") == "passed" and report.check("nccl")["details"]["ranks"] == 2


def test_the_shipped_batch_file(slurm, nccl_venv, envbuild):
    script = envbuild.checkout / "share/clusters/verify.sbatch"
    variables = slurm | {"PATH": f"{envbuild.build}:/usr/bin:/bin", "ENVBUILD_CACHE": envbuild.env["ENVBUILD_CACHE"]}
    job = launch(
        nccl_venv, "sbatch", "--wait", "--parsable", "--gpus-per-node=1", script, nccl_venv.prefix, **variables
    )
    output = (nccl_venv.folder / f"envbuild-verify-{job.strip()}.out").read_text()
    assert output.count("verdict") == 1 and "2 verifiers" in output and "2 ranks of NCCL" in output
    assert not list(xml.parse(nccl_venv.folder / f"envbuild-verify-{job.strip()}.xml").iter("failure"))


def test_slurm_accepts_the_nightly_job(slurm, project, envbuild, tmp_path):
    envbuild("schedule", project.write(), "--for", "slurm", "--require-gpu", "--to", "job")
    command = ["sbatch", "--test-only", tmp_path / "job/envbuild-app.sbatch"]
    done = subprocess.run(command, env=os.environ | slurm, capture_output=True, text=True)
    assert done.returncode == 0 and "T03:00:" in done.stderr, done.stderr


def test_mpirun(nccl_venv):
    require("mpirun")
    loopback = ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated", "-x", f"MASTER_PORT={free_port()}"]
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", *loopback, "-n", "2", nccl_venv.verifier, "--json"]
    report = Report(json.loads(launch(nccl_venv, *command, gpus=2)))
    assert [len(node["gpus"]) for node in report.check("host")["details"]["nodes"]] == [1, 1]
    assert report.status("nccl") == "passed"


def test_the_shipped_job_gives_its_pods_what_they_need_to_meet(nccl_venv, envbuild):
    service, job = yaml.safe_load_all((envbuild.checkout / "share/clusters/verify-job.yaml").read_text())
    pod = job["spec"]["template"]["spec"]
    program, *arguments = pod["containers"][0]["command"]
    variables = {entry["name"]: entry["value"] for entry in pod["containers"][0]["env"] if "value" in entry}
    assert program == nccl_venv.verifier.name and pod["subdomain"] == service["metadata"]["name"]
    assert variables["MASTER_ADDR"] == f"{job['metadata']['name']}-0.{pod['subdomain']}"
    assert int(variables["WORLD_SIZE"]) == job["spec"]["completions"] == job["spec"]["parallelism"]

    variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    indices = range(job["spec"]["completions"])
    pods = [nccl_venv.start("--json", *arguments, JOB_COMPLETION_INDEX=index, **variables) for index in indices]
    assert [finish(started, 0) for started in pods][0].check("nccl")["details"]["ranks"] == 2
