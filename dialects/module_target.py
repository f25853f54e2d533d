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
    i64,
)
from xdsl.ir import Attribute, Operation

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.target import TRN3, Target

_KEY = "gpsimd.target"


def set_target(module: ModuleOp, target: Target) -> None:
    if target == TRN3:
        module.attributes.pop(_KEY, None)
        return
    entries: dict[str, Attribute] = {"name": StringAttr(target.name)}
    for key, number in target.numbers.items():
        if number != TRN3.numbers[key]:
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
    for key, value in entries:
        if key == "name" and isinstance(value, StringAttr):
            name = value.data
        elif key in TRN3.numbers and isinstance(value, IntegerAttr | FloatAttr):
            numbers[key] = value.value.data
        else:
            raise InputError(f"expected a number of the target in {_KEY}, found {key} = {value}")
    return TRN3.with_numbers(name, numbers)
