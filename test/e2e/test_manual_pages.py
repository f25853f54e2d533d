"""The manual is whole: generated pages are fresh, references resolve, and the surface is named."""

import re
import runpy
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from gpsimd_compiler import cli
from gpsimd_compiler.assumptions import Assumption, Unproven, UnprovenInjection

ROOT = Path(__file__).resolve().parents[2]
DOCS, README = ROOT / "docs", ROOT / "README.md"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
FOLDERS = [
    "benchmarks",
    "dialects",
    "docs",
    "examples",
    "gpsimd_compiler",
    "gpsimd_nki",
    "lowering",
    "passes",
    "test",
]
GENERATOR = runpy.run_path(str(DOCS / "generate.py"))


@cache
def tokens(page):
    return MarkdownIt("js-default").parse(page.read_text())


def inline(page, *types):
    return [each for token in tokens(page) for each in token.children or () if each.type in types]


def anchors(page):
    """As GitHub makes them."""
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    headings = (text.content for opening, text in pairs if opening.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = (
        each.attrGet("href") or each.attrGet("src") for each in inline(page, "link_open", "image")
    )
    return [link for link in found if "://" not in link]


def resolves(link, origin):
    path, _, anchor = link.partition("#")
    target = (origin.parent / path).resolve() if path else origin
    return target.exists() and (not anchor or anchor in anchors(target))


def test_generated_pages_are_fresh():
    for page, text in GENERATOR["pages"]().items():
        assert page.read_text() == text, f"{page.name} is stale: run ./dev docs"


@pytest.mark.parametrize(
    "text", [None, "Folds.\n\nLimits: none.", "Folds.\n\nPreconditions: none."]
)
def test_a_pass_needs_its_whole_docstring(text):
    a_pass = dataclass(type("Fold", (), {"name": "fold", "__doc__": text}))
    with pytest.raises(GENERATOR["Undocumented"]):
        GENERATOR["pass_docstring"](a_pass)


def test_links_resolve():
    assert not resolves("usage.md#nowhere", DOCS / "neff.md") and not resolves("no.md", README)
    dead = [(page.name, link) for page in PAGES for link in links(page) if not resolves(link, page)]
    assert dead == []


def test_the_readme_links_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(README)}
    assert set(PAGES) - linked == {README}


def test_paths_in_the_manual_exist():
    path = re.compile(rf"({'|'.join(FOLDERS)})/[\w./]*")
    quoted = {each.content for page in PAGES for each in inline(page, "code_inline")}
    paths = set(filter(path.fullmatch, quoted))
    assert paths and [each for each in paths if not (ROOT / each).exists()] == []


def test_pages_named_in_messages_and_comments_exist():
    files = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    sources = (
        path for path in files if path.suffix in {".py", ".cpp", ".hpp", ".h", ".jinja", ".mlir"}
    )
    named = {
        (source.name, link)
        for source in sources
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source.read_text())
    }
    assert named and [each for each in named if not resolves(each[1], README)] == []


def test_the_readme_has_the_gains_of_the_performance_page():
    gain = re.compile(r"\d+\.\d+x")
    rows = (line for line in README.read_text().splitlines() if line.startswith("|"))
    quoted = set(gain.findall("".join(rows)))
    assert quoted and quoted <= set(gain.findall((DOCS / "performance.md").read_text()))


def flags(command):
    for parameter in command.params:
        if parameter.opts[0].startswith("-"):
            yield parameter.opts
    for subcommand in getattr(command, "commands", {}).values():
        yield from flags(subcommand)


def words(*pages):
    return set(re.findall(r"[\w-]+", "".join((DOCS / page).read_text() for page in pages)))


def test_the_manual_names_every_flag():
    named = words("usage.md", "neff.md")
    every = list(flags(typer.main.get_command(cli.app)))
    assert every and [spellings for spellings in every if named.isdisjoint(spellings)] == []


def test_the_manual_lists_exactly_the_assumptions():
    text = (DOCS / "assumptions.md").read_text()
    listed = set(re.findall(r"(?m)^\| `([a-z0-9-]+)` \|", text))
    assert listed == {*Assumption, *Unproven, *UnprovenInjection}


@pytest.mark.parametrize(
    ("module", "page"),
    [
        ("gpsimd_compiler", "usage.md"),
        ("gpsimd_compiler.rules", "usage.md"),
        ("gpsimd_compiler.neff", "neff.md"),
        ("gpsimd_nki", "usage.md"),
    ],
)
def test_the_manual_names_every_export(module, page):
    assert set(import_module(module).__all__) <= words(page)
