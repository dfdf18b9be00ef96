"""What the docs say of the repository itself."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
LAYERS = ["cli", "workflows", "builder", "images", "verify", "common"]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def test_includes_point_one_way():
    upward = [
        f"{source.relative_to(CHECKOUT)} includes {included}/"
        for depth, layer in enumerate(LAYERS)
        for source in (CHECKOUT / layer).rglob("*.[ch]")
        for included in re.findall(r'#include "(\w+)/', source.read_text())
        if included in LAYERS[:depth]
    ]
    assert upward == []


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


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
