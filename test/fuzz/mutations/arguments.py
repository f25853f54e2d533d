"""Edits of one instruction's arguments. Each raises `Unfit` where it has nothing to change."""

from dataclasses import replace

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.signatures import Kind
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, COMPARISONS
from gpsimd_compiler.dtypes import DType

_FAMILIES = (
    sorted(BITVEC_OPERATORS - {"invert"}),
    [*sorted(COMPARISONS), "logical_and", "logical_or", "logical_xor"],
    ["add", "subtract", "multiply", "maximum", "minimum"],
    ["add", "multiply", "maximum", "abs_max", "abs_min", "average", "divide", "mod", "bypass"],
    ["relu", "abs", "square", "copy", "sign", "negative", "floor", "exp"],
)
_OPTIONS = {
    "oob_mode": ("error", "skip"),
    "engine": ("unknown", "vector", "scalar", "gpsimd"),
    "accumulate": (None, False, True),
    "scales": ((1.0, 1.0), (1.0, 2.0), (0.0, 1.0)),
    **dict.fromkeys(("reverse0", "reverse1", "negate", "unique_indices"), (False, True)),
}


class Unfit(Exception):
    pass


def pick(rng, choices):
    if not (choices := list(choices)):
        raise Unfit
    return choices[rng.integers(len(choices))]


def change(op, /, **arguments):
    op.set_arguments(op.arguments | arguments)


def mapped(argument, function):
    """With the function applied to each view in it, also to those that are indices."""
    if isinstance(argument, list):
        return [mapped(each, function) for each in argument]
    if not isinstance(argument, nki.View):
        return argument
    if (index := argument.index) is not None:
        argument = replace(argument, index=replace(index, source=mapped(index.source, function)))
    return function(argument)


def views(op, effect=nki.Effect.READ | nki.Effect.WRITE):
    found = (access.target for access in op.accesses() if access.effect & effect)
    return [target for target in found if isinstance(target, nki.View)]


def exchange(op, old, new):
    def swapped(view):
        return new if view == old else view

    op.set_arguments({name: mapped(each, swapped) for name, each in op.arguments.items()})


def constant(op, rng):
    names = (each.name for each in op.SIGNATURE.parameters if Kind.NUMBER in each.kind)
    name = pick(rng, (n for n in names if type(op.arguments[n]) in (int, float)))
    old = op.arguments[name]
    near = [old + 1, old - 1, -old, 2 * old, type(old)(0), type(old)(1), old + 2**24]
    near += [old + 0.5, old - 0.5, old / 2, -0.0] if isinstance(old, float) else [old // 2]
    change(op, **{name: pick(rng, (new for new in near if repr(new) != repr(old)))})


def operator(op, rng):
    names = (each.name for each in op.SIGNATURE.parameters if each.kind is Kind.OPERATOR)
    name = pick(rng, (name for name in names if op.arguments[name] is not None))
    family = pick(rng, (each for each in _FAMILIES if op.arguments[name] in each))
    change(op, **{name: pick(rng, (each for each in family if each != op.arguments[name]))})


def second_operator(op, rng):
    if op.instruction != "tensor_scalar" or op.arguments["op1"] is not None:
        raise Unfit
    family = _FAMILIES[0 if op.arguments["op0"] in BITVEC_OPERATORS else rng.integers(1, 3)]
    change(op, op1=pick(rng, family), operand1=pick(rng, (0, 1, 2)))


def option(op, rng):
    name = pick(rng, (name for name in _OPTIONS if name in op.arguments))
    change(op, **{name: pick(rng, (each for each in _OPTIONS[name] if each != op.arguments[name]))})


def operand_order(op, rng):
    given = op.arguments
    if "srcs" in given:
        return change(op, srcs=given["srcs"][::-1])
    pairs = [("data1", "data2"), ("data0", "data1"), ("stationary", "moving"), ("op0", "op1")]
    first, second = pick(rng, (pair for pair in pairs if all(map(given.get, pair))))
    return change(op, **{first: given[second], second: given[first]})


def offset(op, rng):
    view = pick(rng, views(op))
    by = pick(rng, (1, view.lanes, view.pattern[0][0] or 1)) * pick(rng, (1, -1))
    exchange(op, view, replace(view, offset=view.offset + by))


def stride(op, rng):
    view = pick(rng, views(op))
    axes = range(view.buffer.on_chip, len(view.pattern))
    axis = pick(rng, (axis for axis in axes if view.shape[axis] > 1))
    old, count = view.pattern[axis]
    new = pick(rng, (each for each in (-old, 0, old + 1, old - 1) if each != old))
    start = view.offset + (old * (count - 1) if new == -old else 0)
    pattern = (*view.pattern[:axis], (new, count), *view.pattern[axis + 1 :])
    exchange(op, view, replace(view, offset=start, pattern=pattern))


def shorter(op, rng):
    """One row or one column fewer."""
    axis = pick(rng, (0, -1))
    if (count := pick(rng, views(op, nki.Effect.WRITE)).shape[axis]) == 1:
        raise Unfit

    def cut(view):
        pattern = list(view.pattern)
        pattern[axis] = (pattern[axis][0], count - 1)
        return replace(view, pattern=tuple(pattern)) if view.shape[axis] == count else view

    op.set_arguments({name: mapped(each, cut) for name, each in op.arguments.items()})


def reinterpret(op, rng):
    view = pick(rng, views(op))
    others = (each for each in DType if each.size == view.dtype.size and each is not view.dtype)
    exchange(op, view, replace(view, dtype=pick(rng, (t for t in others if not t.is_packed))))


def name(op, rng):
    change(op, name=f"step_{op.parent.get_operation_index(op)}_{rng.integers(1000)}")
