"""How the arguments of an instruction must fit together for it to mean anything."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import cast

from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.nki.signatures import Arguments
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, UNARY_OPERATORS
from gpsimd_compiler.dialects.nki.views import Pattern, View


def _view(arguments: Arguments, name: str) -> View:
    return cast(View, arguments[name])


def _expect_shape(arguments: Arguments, name: str, rows: int, lanes: int, why: str) -> None:
    view = arguments[name]
    if not isinstance(view, View):
        return
    if not view.buffer.on_chip:
        raise VerifyException(f"expected '{name}' in sbuf or psum, found it in {view.buffer}")
    if (view.rows, view.lanes) != (rows, lanes):
        raise VerifyException(
            f"expected '{name}' to have shape {[rows, lanes]} ({why}), found {list(view.shape)}"
        )


def alike(*names: str, per_row: Sequence[str] = ()) -> Callable[[Arguments], None]:
    """The named tiles have one shape, and those in `per_row` one element for each partition."""

    def check(arguments: Arguments) -> None:
        first = _view(arguments, names[0])
        for name in names:
            _expect_shape(arguments, name, first.rows, first.lanes, f"that of '{names[0]}'")
        for name in per_row:
            _expect_shape(arguments, name, first.rows, 1, "one element for each partition")

    return check


def one_element(name: str) -> Callable[[Arguments], None]:
    def check(arguments: Arguments) -> None:
        if (view := _view(arguments, name)).size != 1:
            raise VerifyException(f"expected one element in '{name}', found {list(view.shape)}")

    return check


def _expect_same_size(dst: View, src: View) -> None:
    if dst.size != src.size:
        raise VerifyException(
            f"expected as many elements in the source as in the destination, found shape "
            f"{list(src.shape)} for the source and {list(dst.shape)} for the destination"
        )


def dma_copy(arguments: Arguments) -> None:
    _expect_same_size(_view(arguments, "dst"), _view(arguments, "src"))


dma_transpose = dma_copy


def dma_compute(arguments: Arguments) -> None:
    for src in cast(list[View], arguments["srcs"]):
        _expect_same_size(_view(arguments, "dst"), src)


def memset(arguments: Arguments) -> None:
    alike("dst")(arguments)
    dtype, value = _view(arguments, "dst").dtype, cast(float, arguments["value"])
    if dtype.is_integer and not float(value).is_integer():
        raise VerifyException(f"expected a whole number for a tile of {dtype}, found {value}")


def _expect_pattern(arguments: Arguments) -> None:
    try:
        count = math.prod(count for _, count in cast(Pattern, arguments["pattern"]))
    except (TypeError, ValueError):
        raise VerifyException(
            f"expected [step, count] pairs for 'pattern', found {arguments['pattern']!r}"
        ) from None
    _expect_shape(arguments, "dst", _view(arguments, "dst").rows, count, "that of 'pattern'")


iota = _expect_pattern


def affine_select(arguments: Arguments) -> None:
    _expect_pattern(arguments)
    alike("dst", "on_true_tile")(arguments)


def _expect_integers(arguments: Arguments, operator: object, names: Sequence[str]) -> None:
    for name in names:
        argument = arguments[name]
        if isinstance(argument, View) and not argument.dtype.is_integer:
            raise VerifyException(
                f"expected an integer tile as '{name}' of {operator}, found {argument.dtype}"
            )
        if isinstance(argument, float) and not argument.is_integer():
            raise VerifyException(
                f"expected an integer as '{name}' of {operator}, found {argument}"
            )


def tensor_tensor(arguments: Arguments) -> None:
    alike("dst", "data1", "data2")(arguments)
    if arguments["op"] in UNARY_OPERATORS:
        raise VerifyException(f"expected a binary operator, found {arguments['op']}")
    if arguments["op"] in BITVEC_OPERATORS:
        _expect_integers(arguments, arguments["op"], ["dst", "data1", "data2"])


def tensor_scalar(arguments: Arguments) -> None:
    alike("dst", "data", per_row=["operand0", "operand1"])(arguments)
    first, second = arguments["op0"], arguments["op1"]
    for operator, operand in ((first, "operand0"), (second, "operand1")):
        if operator is not None and operator not in UNARY_OPERATORS and arguments[operand] is None:
            raise VerifyException(f"expected '{operand}' for {operator}, found None")
    if second is not None and (first in BITVEC_OPERATORS) != (second in BITVEC_OPERATORS):
        raise VerifyException(
            f"expected two bitvec or two arithmetic operators, found {first} and {second}"
        )
    if first in BITVEC_OPERATORS:
        _expect_integers(arguments, first, ["dst", "data", "operand0", "operand1"])


def reduced_axes(arguments: Arguments) -> tuple[int, ...]:
    """The dimensions of `data` that a `tensor_reduce` removes, in order."""
    axis, rank = arguments["axis"], len(_view(arguments, "data").shape)
    axes = axis if isinstance(axis, tuple) else (axis,)
    free = sorted({a % rank for a in axes if isinstance(a, int) and -rank < a < rank and a})
    if not free or len(free) != len(axes):
        raise VerifyException(f"expected free axes from 1 to {rank - 1}, found {axis!r}")
    return tuple(free)


def tensor_reduce(arguments: Arguments) -> None:
    data = _view(arguments, "data")
    kept = data.lanes // math.prod(data.shape[axis] for axis in reduced_axes(arguments))
    alike("data")(arguments)
    _expect_shape(arguments, "dst", data.rows, kept, "'data' without the reduced axes")
    if arguments["op"] in BITVEC_OPERATORS:
        _expect_integers(arguments, arguments["op"], ["dst", "data"])


def tensor_partition_reduce(arguments: Arguments) -> None:
    _expect_shape(arguments, "dst", 1, _view(arguments, "data").lanes, "one row of 'data'")


def nc_matmul(arguments: Arguments) -> None:
    if arguments["perf_mode"] != "none":
        return
    stationary, moving = _view(arguments, "stationary"), _view(arguments, "moving")
    alike("stationary")(arguments)
    _expect_shape(arguments, "moving", stationary.rows, moving.lanes, "the rows of 'stationary'")
    _expect_shape(arguments, "dst", stationary.lanes, moving.lanes, "stationary.T @ moving")


def nc_transpose(arguments: Arguments) -> None:
    data = _view(arguments, "data")
    alike("data")(arguments)
    _expect_shape(arguments, "dst", data.lanes, data.rows, "'data' transposed")


def _expect_eight(arguments: Arguments, searched: str, *names: str) -> None:
    data = _view(arguments, searched)
    alike(searched)(arguments)
    if not 8 <= data.lanes <= 16384:
        raise VerifyException(
            f"expected 8 to 16384 elements in each partition of '{searched}', found {data.lanes}"
        )
    for name in names:
        _expect_shape(arguments, name, data.rows, 8, "eight for each partition")


def max8(arguments: Arguments) -> None:
    _expect_eight(arguments, "src", "dst")


def nc_find_index8(arguments: Arguments) -> None:
    _expect_eight(arguments, "data", "dst", "vals")


def nc_match_replace8(arguments: Arguments) -> None:
    alike("dst", "data")(arguments)
    _expect_eight(arguments, "data", "vals", "dst_idx")


def nonzero_with_count(arguments: Arguments) -> None:
    src = _view(arguments, "src")
    _expect_shape(arguments, "dst", src.rows, src.lanes + 1, "'src' and a count")


def nc_n_gather(arguments: Arguments) -> None:
    alike("dst", "indices")(arguments)
    rows, lanes = _view(arguments, "dst").rows, _view(arguments, "data").lanes
    _expect_shape(arguments, "data", rows, lanes, "the partitions of 'dst'")


def nc_stream_shuffle(arguments: Arguments) -> None:
    mask = arguments["shuffle_mask"]
    if not isinstance(mask, tuple) or len(mask) != 32:
        raise VerifyException(f"expected 32 partition numbers in 'shuffle_mask', found {mask!r}")
    rows, lanes = _view(arguments, "dst").rows, _view(arguments, "src").lanes
    _expect_shape(arguments, "dst", rows, lanes, "the columns of 'src'")


def bn_stats(arguments: Arguments) -> None:
    alike("data")(arguments)
    _expect_shape(arguments, "dst", _view(arguments, "data").rows, 6, "two triples of statistics")


def bn_aggr(arguments: Arguments) -> None:
    data = _view(arguments, "data")
    _expect_shape(arguments, "data", data.rows, -(-data.lanes // 3) * 3, "triples of statistics")
    _expect_shape(arguments, "dst", data.rows, 2, "a mean and a variance")


def topk(arguments: Arguments) -> None:
    alike("val_dst", "idx_dst")(arguments)
    src, kept, count = _view(arguments, "src"), _view(arguments, "val_dst").lanes, arguments["n"]
    _expect_shape(arguments, "val_dst", src.rows, kept, "the partitions of 'src'")
    if not kept <= cast(float, count) <= 16 * src.lanes:
        raise VerifyException(f"expected 'n' from {kept} to {16 * src.lanes}, found {count}")
