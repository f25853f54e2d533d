"""Every result that an op can give lies in the range that its transfer function gives."""

import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.rules import as_numpy, numpy_op
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, f32, i1, i32, i64
from xdsl.ir import Block

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.passes.analysis import transfer as transfers
from gpsimd_compiler.passes.analysis.intervals import FloatRange, IntRange, hull
from gpsimd_compiler.passes.analysis.transfer import transfer

SHIFTS = (arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp)


def _values(*types):
    return Block(arg_types=types).args


def _integer_ops(type):
    a, b = _values(type, type)
    kinds = [
        arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.RemUIOp, arith.AndIOp, arith.OrIOp,
        arith.XOrIOp, arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp, *SHIFTS,
    ]  # fmt: skip
    compared = [arith.CmpiOp(a, b, name) for name in arith.CMPI_COMPARISON_OPERATIONS]
    return [kind(a, b) for kind in kinds] + compared


def _other_ops():
    x, y, wide, f, g, bit = _values(i32, i32, i64, f32, f32, i1)
    floats = (arith.AddfOp, arith.SubfOp, arith.MulfOp, arith.MinimumfOp, arith.MaximumfOp)
    return [
        *(kind(f, g) for kind in floats),
        *(arith.CmpfOp(f, g, name) for name in ("oeq", "une", "olt", "ole", "ogt", "oge")),
        gpsimd.MulHighOp(x, y), arith.SelectOp(bit, x, y), arith.SelectOp(bit, f, g),
        arith.SIToFPOp(x, f32), arith.UIToFPOp(x, f32), arith.BitcastOp(x, f32),
        arith.BitcastOp(f, i32), arith.ExtUIOp(x, i64), arith.ExtUIOp(bit, i32),
        arith.TruncIOp(wide, i32), arith.TruncIOp(x, i1), irregular.RoundOp(f),
        irregular.RoundOp(f, unsigned=True), irregular.CheckedIndexOp(x, 100),
    ]  # fmt: skip


def _holds(known, value):
    if isinstance(known, IntRange):
        size = 1 << known.width
        signed = value - size if value >= size // 2 else value
        return (
            (value - known.low) % size <= known.high - known.low
            and not value & ~known.ones
            and known.unsigned[0] <= value <= known.unsigned[1]
            and known.signed[0] <= signed <= known.signed[1]
        )
    if math.isnan(value):
        return known.nan
    return (
        known.low <= value <= known.high
        and (not known.whole or math.isinf(value) or value.is_integer())
        and (known.negative_zero or value != 0 or math.copysign(1, value) > 0)
    )


def _small_ranges(width):
    """Each range of that width, with the values that it was asked to hold."""
    size, found = 1 << width, {}
    for low, span, ones in itertools.product(range(-size, size), range(size + 1), range(size)):
        values = {v % size for v in range(low, low + span + 1) if not v % size & ~ones}
        if values:
            found.setdefault(IntRange.between(width, low, low + span, ones), set()).update(values)
    return found


def _is_defined(op, operands):
    if isinstance(op, SHIFTS):
        return operands[1] < op.result.type.bitwidth
    if isinstance(op, irregular.RoundOp):
        return not math.isnan(operands[0])
    return not isinstance(op, arith.RemUIOp) or operands[1] != 0


@pytest.mark.parametrize("width", [1, 2, 3])
def test_ranges_and_their_joins_hold_their_values(width):
    for (a, left), (b, right) in itertools.product(_small_ranges(width).items(), repeat=2):
        assert all(_holds(a, value) for value in left)
        assert all(_holds(a.join(b), value) for value in left | right)


@pytest.mark.parametrize("width", [1, 3])
def test_integer_ops_on_all_small_ranges(width):
    type, ranges = IntegerType(width), _small_ranges(width)
    pairs = list(itertools.product(range(1 << width), repeat=2))
    for op in _integer_ops(type):
        results = numpy_op(op, *(as_numpy(side, type) for side in zip(*pairs, strict=True)))
        table = {p: r for p, r in zip(pairs, results.tolist(), strict=True) if _is_defined(op, p)}
        function = transfer(op)
        for (a, left), (b, right) in itertools.product(ranges.items(), repeat=2):
            known = function(a, b)
            found = {table[pair] for pair in itertools.product(left, right) if pair in table}
            assert all(_holds(known, value) for value in found), (op.name, a, b)


SPECIAL = [0.0, 1.0, 0.5, 1.5, 2.0**-149, 2.0**24, 2.0**31, 2.0**32, 2.0**127, math.inf, math.nan]


def _samples(type):
    if type == f32:
        number = st.sampled_from([*SPECIAL, *(-x for x in SPECIAL)]) | st.floats(width=32)
    else:
        size = 1 << type.bitwidth
        edges = st.sampled_from([0, 2**24, 2**31, 2**32, size // 2])
        near = st.builds(lambda edge, step: (edge + step) % size, edges, st.integers(-3, 33))
        number = near | st.integers(0, size - 1)
    return st.lists(number, min_size=1, max_size=3)


def _check(op, samples):
    ranges = [
        hull(
            FloatRange.exactly(x) if v.type == f32 else IntRange.exactly(v.type.bitwidth, x)
            for x in xs
        )
        for v, xs in zip(op.operands, samples, strict=True)
    ]
    known = transfer(op)(*ranges)
    for operands in itertools.product(*samples):
        if _is_defined(op, operands):
            arrays = (as_numpy(x, v.type) for x, v in zip(operands, op.operands, strict=True))
            assert _holds(known, numpy_op(op, *arrays).item()), (op.name, ranges, operands)


WIDE_OPS = _integer_ops(i32) + _integer_ops(i64) + _other_ops()


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.fixed_dictionaries({t: st.tuples(*[_samples(t)] * 2) for t in (i1, i32, i64, f32)}))
def test_words_and_floats(drawn):
    for op in WIDE_OPS:
        _check(op, [drawn[value.type][n % 2] for n, value in enumerate(op.operands)])


def test_float_ops_on_all_special_values():
    values = [0.0, -0.0, 1.0, -1.5, 2.0**-149, -(2.0**-149), 2.0**127, math.inf, -math.inf]
    for op in _other_ops():
        if [value.type for value in op.operands] == [f32, f32]:
            for a, b, c in itertools.product(values, repeat=3):
                _check(op, [[a, b], [c]])


def test_no_transfer_function_is_left_out():
    assert set(transfers._BY_OP) <= set(map(type, WIDE_OPS))
