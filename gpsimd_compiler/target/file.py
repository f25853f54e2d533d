"""Targets by name, and as TOML files that list what differs from one of those."""

from __future__ import annotations

import codecs
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.target import TRN2, TRN2_NUMBERS, TRN3, Target
from gpsimd_compiler.target.checks import (
    checked_name,
    checked_number,
    entries,
    fixed_numbers,
    unknown_key,
)

_NAMED = {target.name: target for target in (TRN3, TRN2)}
_CHOICES = ", ".join(_NAMED)
_TOP_KEYS = ("name", "base", *Target.SECTIONS)
_SOURCES = """\
# [aws] is AWS's documentation. [paper] was measured on a trn3 by He and Cong (arXiv:2611.11820)
# or is what their toolchain does. [derived] is worked out from those, and [guess] has no source."""
_TRN2_NOTE = "trn2's own numbers are from AWS's docs only, and the rest are trn3's"


def load_target(spec: str | os.PathLike[str]) -> Target:
    """`spec` is a name or a file."""
    return _load(spec)[0]


def untimed_warning(target: Target) -> str | None:
    if target == TRN3:
        return None
    changed = sum(number != TRN3.numbers[key] for key, number in target.numbers.items())
    why = _TRN2_NOTE if target == TRN2 else f"it changes {changed} of trn3's numbers"
    return f"modelled for the target {target.name}, on which nothing was timed: {why}"


def describe_target(spec: str | os.PathLike[str]) -> str:
    """Every number with its source, as a file that gives the same target."""
    target, base = _load(spec)
    lines = [f"# A target for `gpsimd compile --target FILE`.\n{_SOURCES}"]
    lines += [f"# Nobody has timed a trn2: {_TRN2_NOTE}."] if base == TRN2 else []
    lines += ["", f'name = "{target.name}"', f'base = "{base.name}"']
    for section in Target.SECTIONS:
        summary = (getattr(target, section).__doc__ or "").partition("\n")[0]
        lines += ["", f"[{section}]", f"# {summary}"]
        keys = [key for key in target.numbers if key.startswith(f"{section}.")]
        settings = {key: f"{key.partition('.')[2]} = {target.numbers[key]}" for key in keys}
        width = max(map(len, settings.values()))
        lines += [f"{settings[key]:{width}}  # {_source(key, target, base)}" for key in keys]
    lines += ["", "# The same for every target:"]
    lines += [f"#   {name} = {number}" for name, number in fixed_numbers().items()]
    return "\n".join(lines) + "\n"


def _source(key: str, target: Target, base: Target) -> str:
    if target.numbers[key] != base.numbers[key]:
        return f"[yours] {base.name} has {base.numbers[key]}"
    if base != TRN2:
        return entries()[key].source
    return TRN2_NUMBERS[key][1] if key in TRN2_NUMBERS else f"as on trn3: {entries()[key].source}"


def _load(spec: str | os.PathLike[str]) -> tuple[Target, Target]:
    """The target, and the named one that it starts from."""
    if isinstance(spec, str) and spec in _NAMED:
        return _NAMED[spec], _NAMED[spec]
    file = os.fspath(spec)
    text = _read(file)
    name = re.sub(r"(?a)\W+", "-", Path(file).stem).strip("-")[:40] or "custom"
    base, numbers = TRN3, dict[str, float]()
    for key, value in _settings(_parse(text, file)):
        try:
            if key == "name":
                name = checked_name(value)
            elif key == "base":
                base = _base(value)
            elif key in Target.SECTIONS:
                raise InputError(f"expected a section, found {key} = {value!r:.80}", fix=f"[{key}]")
            elif key not in entries():
                raise unknown_key(key, _TOP_KEYS)
            else:
                numbers[key] = checked_number(key, value)
        except InputError as error:
            error.where = SourceLine(file, _line_of(key, text))
            raise
    target = base.with_numbers(name, numbers)
    # An edited copy of `gpsimd target` must not pass for the real machine.
    if target != _NAMED.get(name, target):
        target = target.with_numbers(f"{name}-modified", {})
    return target, base


def _base(name: object) -> Target:
    if not isinstance(name, str) or name not in _NAMED:
        raise InputError(f"expected one of {_CHOICES} as base, found {name!r:.80}")
    return _NAMED[name]


def _read(file: str) -> str:
    try:
        data = Path(file).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(
            f"expected {_CHOICES} or a TOML file as the target, found '{file}': "
            f"{getattr(error, 'strerror', error)}",
            fix="`gpsimd target > FILE` writes one to start from",
        ) from error
    # Windows PowerShell redirects to UTF-16. Bytes of other encodings are harmless in comments.
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.sub("\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8-sig", "replace"))


def _parse(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (RecursionError, ValueError) as error:
        lines, place = text.split("\n"), re.search(r"\(at line (\d+),", str(error))
        line = int(place[1]) if place is not None else len(text.rstrip().split("\n"))
        raise InputError(
            f"expected a target in TOML, found {lines[line - 1].strip()!r:.80}: {error}",
            where=SourceLine(file, line),
            fix="write each KEY = NUMBER once under its [section], as `gpsimd target` does",
        ) from error


def _settings(document: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for key, value in document.items():
        if key in Target.SECTIONS and isinstance(value, dict):
            yield from ((f"{key}.{k}", v) for k, v in cast(dict[str, object], value).items())
        else:
            yield key, value


def _line_of(key: str, text: str) -> int | None:
    """tomllib keeps no positions, so find how much of the text it takes to define the key."""
    lines, start = text.split("\n"), 1
    for end in range(1, len(lines) + 1):
        # A prefix that ends inside a value of several lines does not parse.
        with suppress(tomllib.TOMLDecodeError):
            if key in dict(_settings(tomllib.loads("\n".join(lines[:end])))):
                return start
            start = end + 1
    return None
