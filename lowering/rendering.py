"""The templates behind the emitted files."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["repr"] = ascii
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def one_line(text: str) -> str:
    """Text from a file name, made safe for a line comment in C++ or Python."""
    printable = "".join(c if c.isprintable() and c != "\\" else "_" for c in text)
    # At the top of a Python file `coding=` sets its encoding, and `??` may start a trigraph.
    return re.sub(r"(?<=coding)[:=]|(?<=\?)\?", "_", printable)
