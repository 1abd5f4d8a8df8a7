"""The manual agrees with the product, and with itself."""

import re
from dataclasses import fields

import pytest

from flinkenv.cli import reference
from flinkenv_core.facts.settings import Settings
from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", read(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_the_commands_help():
    assert read(ROOT / "docs/reference.md") == reference.page(), "Run ./noxw -s publish"


def test_every_setting_is_described():
    first_cells = re.findall(r"(?m)^\| (`[a-z].*?) \|", read(ROOT / "docs/settings.md"))
    described = set(re.findall(r"`(.*?)`", " ".join(first_cells)))
    assert described == {field.name.replace("_", "-") for field in fields(Settings)} - {"root"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = read(ROOT / "README.md")
    assert not [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]
