"""Files that the first release wrote. Every later one must open them, so never regenerate them.

The lock was cut down to one package of each kind.
"""

import json
import shutil
from pathlib import Path

from support.project import Project

KEPT = Path(__file__).parent / "1"


def test_the_lock_is_read_whole_and_still_fits_its_manifest(envbuild):
    lock = envbuild("lock", KEPT / "train.yaml", "--locked", "--offline", "--json").json
    assert lock == json.loads((KEPT / "train.lock").read_text())


def test_the_report_and_the_bundle_hold_the_same_finding(envbuild, tiny_base):
    project = Project(envbuild, tiny_base)
    project.build("--static")
    diff = envbuild("diff", project.output, KEPT / "bug.tar.gz", "--json").json
    assert {"ours", "web"} <= {change["name"] for change in diff["packages"]}
    assert [finding["library"] for finding in diff["findings"]["gained"]] == ["libabsent.so.1"]

    shutil.copy(KEPT / "report.json", project.output)
    assert envbuild("diff", project.output, KEPT / "bug.tar.gz", "--json").json["findings"] == {
        "gained": [],
        "lost": [],
    }
