"""The repository's layers, and what the docs say about it."""

import re
import subprocess
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
LAYERS = ["cli", "workflows", "builder", "images", "verify", "common"]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
SOURCES = sorted(path.relative_to(CHECKOUT) for layer in LAYERS for path in (CHECKOUT / layer).rglob("*.[ch]"))
# Programs of their own, with no objects in the build folder.
LINKED_APART = [Path("verify/probe"), Path("images/runner/preload")]


def uses_by_include():
    return [
        (source, Path(header), f"includes {header}")
        for source in SOURCES
        for header in re.findall(r'^#include "(\w+/[^"]+)"', (CHECKOUT / source).read_text(), re.M)
    ]


def uses_by_symbol(build):
    """Goes from the sources to their objects, since the build folder also keeps those of files that are gone."""
    sources = {f"obj/{s.with_suffix('.o')}": s for s in SOURCES if s.suffix == ".c" and s.parent not in LINKED_APART}
    assert [name for name in sources if not (build / name).exists()] == [], "run make first"
    listing = subprocess.check_output(["nm", "--extern-only", "--portability", "-A", *sources], cwd=build, text=True)
    symbols = [(sources[file], name, kind) for file, name, kind in re.findall(r"^(\S+): (\S+) (\w)", listing, re.M)]
    definers = {name: source for source, name, kind in symbols if kind != "U"}
    return [
        (source, definers[name], f"uses {name} of {definers[name]}")
        for source, name, kind in symbols
        if kind == "U" and name in definers
    ]


def find_circle(uses):
    """One use for each step of a circle among a folder's sub-folders and its loose files, which count as one."""
    graph = defaultdict(dict)
    for user, used, how in uses:
        for depth in range(1, max(len(user.parts), len(used.parts))):
            start, end = (Path(*path.parent.parts[:depth]) for path in (user, used))
            if start != end:
                shared = Path(*user.parts[: depth - 1])
                graph[shared, start].setdefault((shared, end), f"{user} {how}")
                break
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        return [graph[start][end] for start, end in pairwise(circle)]
    return []


@pytest.fixture
def uses(envbuild):
    return uses_by_include() + uses_by_symbol(envbuild.build)


def test_the_top_folders_point_one_way(uses):
    upward = [f"{user} {how}" for user, used, how in uses if LAYERS.index(used.parts[0]) < LAYERS.index(user.parts[0])]
    assert upward == []


def test_no_circle_joins_two_folders(uses):
    circle = find_circle(uses)
    assert not circle, "a circle of folders:\n" + "\n".join(circle)


@pytest.mark.parametrize(
    "pairs, steps",
    [
        ("a/x.c>a/y.h a/y.c>a/x.h", 0),
        ("a/x.c>a/b/y.h a/b/y.c>a/c/z.h", 0),
        ("a/x.c>a/b/y.h a/b/y.c>a/z.h", 2),
        ("a/b/c/x.c>a/b/d/y.h a/b/d/y.c>a/b/e/z.h a/b/e/z.c>a/b/c/w.h", 3),
        ("a/b/c/x.c>a/d/y.h a/d/y.c>a/b/e/z.h", 2),
    ],
)
def test_circles_are_found_at_every_depth(pairs, steps):
    uses = [(*map(Path, pair.split(">")), "") for pair in pairs.split()]
    assert len(find_circle(uses)) == steps


@pytest.mark.parametrize("top", ["builder", "verify"])
def test_the_map_lists_every_folder_above_those_that_it_uses(uses, top):
    table = (CHECKOUT / "docs/architecture.md").read_text().partition(f"| `{top}/` | job |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)([/.])", table, re.M)
    places = {name if mark == "/" else "": place for place, (name, mark) in enumerate(rows)}

    def folder(path):
        return path.parts[1] if len(path.parts) > 2 else ""

    assert set(places) == {folder(source) for source in SOURCES if source.parts[0] == top}
    inside = [(user, used, how) for user, used, how in uses if user.parts[0] == used.parts[0] == top]
    assert [f"{user} {how}" for user, used, how in inside if places[folder(user)] > places[folder(used)]] == []


def test_the_architecture_page_names_only_paths_that_exist():
    paths = re.findall(
        r"`((?:%s|data|docs|share|tests)/[a-z_./-]*)`" % "|".join(LAYERS),
        (CHECKOUT / "docs/architecture.md").read_text(),
    )
    assert paths and [path for path in paths if not (CHECKOUT / path).exists()] == []


def test_struct_tags_are_unique():
    definers = defaultdict(list)
    for source in SOURCES:
        for tag in re.findall(r"\b(?:struct|union|enum) (\w+) \{", (CHECKOUT / source).read_text()):
            definers[tag].append(str(source))
    assert {tag: files for tag, files in definers.items() if len(files) > 1} == {}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_links_name_only_headings_that_exist():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = [
        f"{page.name} links to {target}#{anchor}"
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text())
        if anchor not in anchors(page.parent / target if target else page)
    ]
    assert broken == []


def test_the_docs_name_every_command_and_no_unknown_option(envbuild):
    described = envbuild("--help", "--json").json
    options = {
        command["name"]: {option["name"] for option in command["options"] + described["options"]}
        for command in described["commands"]
    }
    overview = (CHECKOUT / "docs/commands.md").read_text()
    assert [name for name in options if f"`{name}`" not in overview] == []
    for page in PAGES:
        for word, rest in re.findall(r"(?:^|[`$] ?|\| )envbuild ([\w./-]+)([^`|#\n]*)", page.read_text(), re.M):
            used = set(re.findall(r" --([a-z-]+)", rest.partition(" -- ")[0]))
            assert used <= options.get(word, options["build"]), f"{page.name}: envbuild {word}{rest}"
