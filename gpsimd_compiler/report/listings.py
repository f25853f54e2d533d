"""Source text for the page: finding it, choosing the lines to show, and colouring them."""

from __future__ import annotations

import inspect
import linecache
import os
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from importlib.util import decode_source
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pygments.lexers import find_lexer_class_by_name
from pygments.token import Comment, Keyword, Name, Number, String

from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.frontend.tracer import python_function

_MOST_LINES = 1200
_LONGEST_LINE = 300
_MOST_COLOURED_CHARACTERS = 100_000
_CONTEXT = 2
_STYLES = ((Comment, "c"), (Keyword, "k"), (String, "s"), (Number, "n"), (Name.Function, "f"))

Tokens = list[tuple[str, str]]
"""Each has a style, which may be empty, and its text."""


class Listing(NamedTuple):
    name: str
    lines: dict[int, Tokens]
    """By number. Empty if the source is not available."""
    omitted: int = 0
    """How many more lines were wanted than a page can hold."""


def source_lines(name: str, kernel: Callable[..., Any], file: KernelFile | None) -> list[str]:
    """`name` is as locations have it: from the folder of the kernel, or else of a package."""
    home = inspect.unwrap(python_function(kernel)).__code__.co_filename
    path = os.path.join(os.path.dirname(os.path.abspath(home)), name)
    if file is not None and path == str(file.path):
        return decode_source(file.source).split("\n")
    module = sys.modules.get(".".join(PurePosixPath(name.removesuffix(".py")).parts))
    # The tracer has read the files of most frames, and a notebook keeps its cells there too.
    read = [known for known in linecache.cache if f"/{known}".endswith(f"/{name}")]
    for candidate in (path, getattr(module, "__file__", None), *(read if len(read) == 1 else ())):
        if candidate is not None:
            linecache.checkcache(candidate)
            if lines := linecache.getlines(candidate):
                return [line.rstrip("\n") for line in lines]
    return []


def _around(numbers: Collection[int], lines: Sequence[str]) -> set[int]:
    """These lines, their neighbours, and the head of each function that they are in."""
    shown, head = set[int](), None
    for number, line in enumerate(lines, start=1):
        if line.lstrip().startswith("def "):
            head = number
        if number in numbers:
            shown.update(range(number - _CONTEXT, number + _CONTEXT + 1), [head or number])
    bridged = {
        n + gap for n in shown for end in range(2, 7) if n + end in shown for gap in range(end)
    }
    return {number for number in shown | bridged if 1 <= number <= len(lines)}


def python_listing(
    name: str, lines: Sequence[str], issuing: Collection[int], marked: Collection[int]
) -> Listing:
    """Shows the lines that issue instructions or, if those are too many, the marked ones."""
    wanted = shown = _around(issuing, lines)
    if len(wanted) > _MOST_LINES and marked:
        shown = _around(marked, lines)
    kept = sorted(shown)[:_MOST_LINES]
    return Listing(name, _coloured(lines, kept, "python"), len(wanted) - len(kept))


def cpp_listing(name: str, text: str) -> Listing:
    lines = text.rstrip("\n").split("\n")
    kept = range(1, min(len(lines), _MOST_LINES) + 1)
    return Listing(name, _coloured(lines, kept, "cpp"), len(lines) - len(kept))


def _coloured(lines: Sequence[str], kept: Sequence[int], language: str) -> dict[int, Tokens]:
    if not kept:
        return {}
    text = "\n".join(lines[: kept[-1]]) + "\n"
    if len(text) > _MOST_COLOURED_CHARACTERS:
        return {number: _shortened([("", lines[number - 1])]) for number in kept}
    rows: list[Tokens] = [[]]
    for _, kind, value in find_lexer_class_by_name(language)().get_tokens_unprocessed(text):
        style = next((style for parent, style in _STYLES if kind in parent), "")
        for position, part in enumerate(value.split("\n")):
            if position:
                rows.append([])
            if rows[-1] and rows[-1][-1][0] == style:
                part = rows[-1].pop()[1] + part
            if part:
                rows[-1].append((style, part))
    return {number: _shortened(rows[number - 1]) for number in kept}


def _shortened(tokens: Iterable[tuple[str, str]]) -> Tokens:
    kept, room = Tokens(), _LONGEST_LINE
    for style, text in tokens:
        if len(text) > room:
            return [*kept, (style, text[:room]), ("c", " ...")]
        kept.append((style, text))
        room -= len(text)
    return kept
