"""The target that a module is compiled for, which is trn3 unless an attribute says otherwise.

`builtin.module attributes {gpsimd.target = {name = "slow", timing.marker_ns = 200}}` lists the
numbers that differ from trn3's.
"""

from __future__ import annotations

from functools import lru_cache

from xdsl.dialects.builtin import (
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.target import TRN3, Target
from gpsimd_compiler.target.checks import checked_name, checked_number

_KEY = "gpsimd.target"


def set_target(module: ModuleOp, target: Target) -> None:
    if target == TRN3:
        module.attributes.pop(_KEY, None)
        return
    entries: dict[str, Attribute] = {"name": StringAttr(target.name)}
    standard = TRN3.numbers
    for key, number in target.numbers.items():
        if number != standard[key]:
            is_whole = isinstance(number, int)
            entries[key] = IntegerAttr(number, i64) if is_whole else FloatAttr(number, f64)
    module.attributes[_KEY] = DictionaryAttr(entries)


def target_of(op: Operation) -> Target:
    """`op` is a module, or is inside one."""
    module = op.get_toplevel_object()
    described = module.attributes.get(_KEY) if isinstance(module, ModuleOp) else None
    if described is None:
        return TRN3
    if not isinstance(described, DictionaryAttr):
        raise InputError(f"expected a dictionary as {_KEY}, found {described}")
    return _read(tuple(described.data.items()))


@lru_cache(maxsize=16)
def _read(entries: tuple[tuple[str, Attribute], ...]) -> Target:
    name, numbers = "custom", dict[str, float]()
    try:
        for key, value in entries:
            if key == "name":
                name = checked_name(_plain(value))
            else:
                numbers[key] = checked_number(key, _plain(value))
    except InputError as error:
        raise InputError(f"in {_KEY}: {error.message}", fix=error.fix) from error
    return TRN3.with_numbers(name, numbers)


def _plain(value: Attribute) -> object:
    if isinstance(value, StringAttr):
        return value.data
    if isa(value, IntegerAttr):
        return bool(value.value.data) if value.type == i1 else value.value.data
    return value.value.data if isa(value, FloatAttr) else [str(value)]
