"""Which names and numbers a target may have, wherever they were written."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import NamedTuple, get_args, get_type_hints

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.target import TRN3, Target

_DIVISORS = re.compile(r".*(_ghz|_per_ns|_per_cycle|speedup|engines)")
"""Clocks, rates and counts of parallel units."""
_LEAST_DIVISOR, _MOST = 1e-6, 1e12
"""Far from any machine, and near enough to 1 that no modelled time overflows."""


class Entry(NamedTuple):
    type: type
    source: str


@cache
def entries() -> dict[str, Entry]:
    """For each key of `Target.numbers`."""
    found: dict[str, Entry] = {}
    for key in TRN3.numbers:
        section, name = key.split(".")
        hints = get_type_hints(getattr(TRN3, section).__class__, include_extras=True)
        found[key] = Entry(*get_args(hints[name])[:2])
    return found


def fixed_numbers() -> dict[str, int]:
    values = {field.name: getattr(TRN3, field.name) for field in fields(Target)}
    return {name: value for name, value in values.items() if isinstance(value, int)}


def unknown_key(key: str, others: Iterable[str] = ()) -> InputError:
    """`others` are the keys besides numbers that would have been right."""
    name = key.rpartition(".")[2]
    if name in (fixed := fixed_numbers()):
        return InputError(
            f"expected a number that may differ between targets, but {name} is always "
            f"{fixed[name]}: NKI, NEFFs or the runtime rely on it",
            fix="remove it",
        )
    known = {each.rpartition(".")[2]: each for each in (*entries(), *others)}
    known |= {each: each for each in entries()}
    close = difflib.get_close_matches(name.lower(), known, n=1)
    return InputError(
        f"expected a key of a target, found '{key}'",
        fix=f"did you mean '{known[close[0]]}'?" if close else "`gpsimd target` lists them all",
    )


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"(?a)\w[\w .+()-]{,63}", name):
        raise InputError(
            f"expected a short name of A-Z, a-z, 0-9, spaces and .+-_(), found {name!a:.80}",
            fix='write it as in name = "my-chip"',
        )
    return name


def checked_number(key: str, value: object) -> float:
    if key not in entries():
        raise unknown_key(key)
    is_whole, usual = entries()[key].type is int, TRN3.numbers[key]
    fix = f"trn3 has {key.partition('.')[2]} = {usual}"
    if isinstance(value, bool) or not isinstance(value, int if is_whole else int | float):
        kind = "a whole number" if is_whole else "a number"
        raise InputError(f"expected {kind} as {key}, found {value!r:.80}", fix=fix)
    if key.startswith("limits.") and value > usual:
        raise InputError(
            f"expected at most {usual} as {key}, found {value}",
            fix="a limit can only be lowered, since the verifiers and simulators enforce trn3's",
        )
    least = _LEAST_DIVISOR if _DIVISORS.fullmatch(key) else 0
    if not least <= value <= _MOST:
        why = ", which times are divided by" if least else ""
        raise InputError(
            f"expected {least:g} to {_MOST:g} as {key}{why}, found {value!r:.80}", fix=fix
        )
    return value
