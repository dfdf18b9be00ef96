"""Jobs that run before their check's turn must leave the report as it would have been."""

import json
import re

import pytest
from support.cluster import Cluster
from support.live import Report

ROOMY = {"ENVBUILD_EARLY_JOBS": 4, "STANDIN_GIB": 80}

# With WAIT, its import ends only when its operation has begun. Operations count themselves in the file TRIES.
KILN = """
import os, time
def tries():
    return os.path.getsize(os.environ["TRIES"])
def add():
    total = [4]
    with open(os.environ["TRIES"], "a") as file:
        file.write("x")
    exec(os.environ.get("FAULT", ""))
    return sum(total)
if "IN_OPERATION" not in os.environ:
    while "WAIT" in os.environ and not tries():
        time.sleep(0.01)
    exec(os.environ.get("ON_IMPORT", ""))
"""
OPERATION = "import os; os.environ['IN_OPERATION'] = '1'; import kiln; expect_close(kiln.add(), 4)"


@pytest.fixture
def kiln(venv):
    venv.install("kiln", {"kiln/__init__.py": KILN})
    (venv.folder / "recipes.txt").write_text(f"kiln | | operation | {OPERATION}\n")
    (venv.folder / "tries").touch()
    return ROOMY | {"ENVBUILD_DATA": venv.folder, "TRIES": venv.folder / "tries"}


def tries(kiln):
    return kiln["TRIES"].stat().st_size


def without_times(report):
    for check in report["checks"]:
        check.pop("milliseconds", None)
    return json.dumps(report)


def early_jobs(verifier):
    output, errors = verifier.communicate(timeout=300)
    assert verifier.returncode == 0, errors
    return re.findall(r"ran early, for .* s: (.*)", errors), output


def test_an_operation_runs_once_beside_the_imports(venv, kiln):
    report = venv.verify(WAIT=1, **kiln)
    assert (report.status("imports"), report.status("operations"), tries(kiln)) == ("passed", "passed", 1)


@pytest.mark.parametrize("fault", ["", "os.abort()", "raise RuntimeError('CUDA out of memory')"])
def test_the_report_is_that_of_one_check_at_a_time(venv, kiln, fault):
    venv.install_cuda("nvidia-cuda-runtime", "nvidia-cuda-nvrtc", "nvidia-cublas")
    early, in_turn = (
        venv.verify(status=int(bool(fault)), FAULT=fault, **kiln | {"ENVBUILD_EARLY_JOBS": jobs}) for jobs in (4, 0)
    )
    for report in early, in_turn:
        report["checks"].remove(report.check("host"))  # its readings vary
    assert without_times(early) == without_times(in_turn)


@pytest.mark.parametrize(
    "fault",
    [
        "print('out of memory', flush=True); os.abort()",
        "os.kill(os.getpid(), 9)",
        "raise RuntimeError('CUDNN_STATUS_INTERNAL_ERROR')",
        "print('what(): CUBLAS_STATUS_NOT_INITIALIZED', flush=True); os.abort()",
    ],
)
def test_a_shortage_counts_only_if_it_repeats_alone(venv, kiln, fault):
    report = venv.verify(WAIT=1, FAULT=f"if tries() == 1: {fault}", **kiln)
    assert (report.status("operations"), report["findings"], tries(kiln)) == ("passed", [], 2)


@pytest.mark.parametrize(
    "error", ["MemoryError", "ImportError('libkiln.so: failed to map segment from shared object')"]
)
def test_so_does_an_imports(venv, kiln, error):
    ended = venv.folder / "ended"
    failed = f"open('{ended}.wanted', 'w')"
    holds = f"while not os.path.exists('{ended}.wanted'): time.sleep(0.01)\ntime.sleep(0.5); open('{ended}', 'w')"
    needs = f"if not os.path.exists('{ended}'): {failed}; raise {error}"
    report = venv.verify(WAIT=1, FAULT=holds, ON_IMPORT=needs, **kiln)
    assert (report.status("imports"), report["findings"], tries(kiln)) == ("passed", [], 1)


@pytest.mark.parametrize(
    "fault",
    [
        "os.abort()",
        "total.append(1)",
        "raise RuntimeError('an illegal memory access')",
        "raise RuntimeError('Call to cuMemcpyDtoH results in CUDA_ERROR_ILLEGAL_ADDRESS')",
    ],
)
def test_a_crash_or_a_wrong_number_gets_no_second_try(venv, kiln, fault):
    report = venv.verify(status=1, WAIT=1, FAULT=f"if tries() == 1: {fault}", **kiln)
    assert (report.only_error("kernel-failed")["check"], tries(kiln)) == ("operations", 1)


def test_nor_does_a_kernels_assertion(venv, kiln):
    report = venv.verify(WAIT=1, FAULT="if tries() == 1: raise RuntimeError('device-side assert triggered')", **kiln)
    assert ([finding["check"] for finding in report["findings"]], tries(kiln)) == (["operations"], 1)


def test_a_hang_is_its_checks_finding_and_is_waited_for_once(venv, kiln):
    report = venv.verify("--time-limit", 3, WAIT=1, FAULT="time.sleep(600)", **kiln)
    [finding] = report["findings"]
    assert finding["check"] == "operations" and "did not finish in 3 s" in finding["message"]
    assert (tries(kiln), venv.leftovers()) == (1, [])


def test_a_job_that_its_check_does_not_want_is_ended_unheard(venv, kiln):
    report = venv.verify(status=1, WAIT=1, ON_IMPORT="raise ValueError", FAULT="time.sleep(600)", **kiln)
    assert report.only_error("import-failed")["check"] == "imports"
    assert (report.check("operations")["reason"], venv.leftovers()) == ("kiln: it cannot be imported", [])


@pytest.mark.parametrize(
    "host", [{"STANDIN_COMPUTE_MODE": 3}, {"STANDIN_PROCESSES": 2}, {"STANDIN_GIB": 3}, {"ENVBUILD_EARLY_JOBS": 0}]
)
def test_nothing_runs_early_without_room(venv, host):
    assert early_jobs(venv.start(ENVBUILD_DEBUG=1, **ROOMY | host))[0] == []


def test_nothing_runs_early_in_a_cluster(venv):
    cluster = Cluster(venv, 2)
    ranks = [cluster.start(rank, ENVBUILD_DEBUG=1, **ROOMY) for rank in range(2)]
    assert [early_jobs(rank)[0] for rank in ranks] == [[], []]


@pytest.mark.parametrize("has_cache", [False, True])
def test_missing_bytecode_is_compiled_outside_the_environment(venv, has_cache):
    waits = (
        "import importlib.util, os, time\n"
        "while not os.path.exists(importlib.util.cache_from_source(__path__[0] + '/late.py')): time.sleep(0.01)\n"
    )
    venv.install("jax", {"jax/__init__.py": waits, "jax/broken.py": "print 1", "jax/late.py": ""})
    cache = {"PYTHONPYCACHEPREFIX": venv.folder / "cache"} if has_cache else {}
    jobs, output = early_jobs(venv.start("--json", ENVBUILD_DEBUG=1, gpus=0, **ROOMY, **cache))
    assert Report(json.loads(output)).status("imports") == "passed"
    assert [job.split()[2] for job in jobs] == ["envbuild_live.bytecode"]
    assert list(venv.site.rglob("*.pyc")) == []
    if has_cache:
        assert early_jobs(venv.start(ENVBUILD_DEBUG=1, gpus=0, **ROOMY, **cache))[0] == []
