"""Each file in scenarios/ is an index, a request, and the exact outcome.

An index line is `NAME VERSION [OPTION...] [: REQUIREMENT & REQUIREMENT...]`. The options are `sdist`, `yanked`,
`tag=`, `python=` and `uploaded=`. The request lists packages, and a `manifest` section adds keys as YAML.
"""

from pathlib import Path

import pytest
import yaml

SCENARIOS = sorted((Path(__file__).parent / "scenarios").glob("*.test"))
OPTION_NAMES = {"python": "requires_python"}


def read_sections(path):
    blocks = [block.partition("\n") for block in ("\n" + path.read_text()).split("\n--- ")[1:]]
    return {title: body.strip() for title, _, body in blocks}


def publish(index, line):
    release, _, requires = line.partition(": ")
    name, version, *words = release.split()
    options = {
        OPTION_NAMES.get(key, key): value or "broken" for key, _, value in (word.partition("=") for word in words)
    }
    add = index.add_sdist if options.pop("sdist", False) else index.add
    add(name, version, requires=requires.split(" & ") if requires else [], **options)


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_scenario(envbuild, project, path):
    sections = read_sections(path)
    for line in sections["index"].splitlines():
        publish(project.index, line)
    manifest = project.write(
        packages=sections["request"].splitlines(), **yaml.safe_load(sections.get("manifest", "{}"))
    )

    result = envbuild("lock", manifest, "--json", "-q", status=3 if "expect error" in sections else 0)

    if "expect error" in sections:
        assert result.stderr.strip().replace(project.index.url, "INDEX") == "envbuild: " + sections["expect error"]
    else:
        assert project.locked() == dict(line.split() for line in sections["expect"].splitlines())
        assert result.json.get("notes", []) == sections.get("expect notes", "").splitlines()
