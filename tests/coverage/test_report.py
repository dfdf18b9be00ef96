from xml.etree import ElementTree

import pytest
from support.trees import EXTENSION, SITE, container


def verify(tree, *arguments, status):
    return tree.envbuild("verify", tree.root, "--static", *arguments, status=status)


def test_what_did_not_run_never_reads_as_passed(tree):
    tree.kernels("sm_100")
    report = tree.report("--gpu=B300")
    assert (report["schema"], report["verdict"], report["findings"]) == (1, "partial", [])
    assert report["gpus"] == [{"gpu": "sm_103", "name": "B300", "target": True, "checked": "files"}]
    assert {"name": "nccl", "status": "skipped", "reason": "--static was given"} in report["checks"]
    assert "a GPU was required" in verify(tree, "--require-gpu", status=5).stderr


def test_text_gives_the_cause_then_the_fix_then_the_verdict(tree):
    tree.kernels("sm_90")
    lines = verify(tree, "--gpu=B300", status=1).stdout.splitlines()
    assert lines[:3] == [
        "error: no-kernel-image in ops",
        "  ops 1.0 has no code that runs on B300 (sm_103): it was built for sm_90.",
        f"  file     {SITE}/ops/{EXTENSION}",
    ]
    assert "failed   gpu-coverage" in lines and lines[-1] == "verdict  fail: 1 error"
    assert any("`-gencode arch=compute_103,code=sm_103`" in line for line in lines), "a command is never wrapped"
    assert max(map(len, lines)) <= 100


def test_many_warnings_still_fit_on_a_screen(tree):
    for index in range(40):
        tree.package(f"p{index}", files={f"NOTICE{index // 2}": str(index)})
    text = verify(tree, status=0).stdout
    assert len(text.splitlines()) <= 40 and "20 warnings" in text and "--json lists them" in text


def test_names_from_packages_stay_text(tree, tmp_path):
    library = tree.library("libpart.so", sections={".nv_fatbin": container("sm_80")})
    tree.package(
        "ops",
        files={'ops/<b>&"\x1b[2J\uffff.so'.replace('"', "'"): library, "ops/libother.so": tree.library("libother.so")},
    )
    tree.extension("other", sections={".nv_fatbin": container("sm_80")})
    done = verify(tree, "--gpu=H100", "--junit", tmp_path / "junit.xml", status=1)
    assert "\x1b" not in done.stdout
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    case = suite.find("testcase[@name='gpu-coverage']")
    assert suite.get("failures") == "1" and case.find("failure").get("type") == "no-kernel-image"
    assert "<b>&'\\x1b[2J" in case.find("system-out").text
    assert suite.find("testcase[@name='nccl']/skipped") is not None


@pytest.mark.parametrize(
    ("rule", "severity"),
    [
        ({"code": "no-kernel-image", "file": "*/ops/*"}, "note"),
        ({"package": "ops"}, "note"),
        ({"code": "missing-library", "package": "ops"}, "error"),
        ({"file": "*/libpart.so"}, "error"),
    ],
)
def test_an_ignore_rule_must_cover_every_file(tree, rule, severity):
    code = {".nv_fatbin": container("sm_80")}
    part = {"ops/libpart.so": tree.library("libpart.so", sections=code | {".rodata": bytes(9000)})}
    tree.extension(sections=code, needs=["libpart.so"], runpath="$ORIGIN", more=part)
    tree.expect(gpus=["H100"], ignore=[rule | {"reason": "never used"}])
    (finding,) = tree.findings()
    assert (finding["severity"], finding.get("ignored")) == (severity, "never used" if severity == "note" else None)
    assert tree.status("gpu-coverage") == ("passed" if severity == "note" else "failed")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gpus": ["B3000"]}, "unknown GPU"),
        ({"driver": 580}, "'driver' is not a version"),
        ({"schema": 2}, "newer envbuild"),
    ],
)
def test_a_bad_expectation_is_refused(tree, keys, message):
    tree.expect(**keys)
    assert message in verify(tree, status=2).stderr
