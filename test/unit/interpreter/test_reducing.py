"""Reductions, scans, accumulators and matrix products."""

from fractions import Fraction
from random import Random

import pytest
from unit.interpreter.support import (
    BIG,
    INF,
    NAN,
    Data,
    U,
    empty,
    f32,
    i32,
    nearest,
    nisa,
    nl,
    once,
    random_floats,
    run,
    tile,
)

LOWEST = -(2.0**128 - 2.0**104)
CMD = nisa.reduce_cmd


def reduced(op, data, dtype=None, **options):
    rows = len(data.values) if isinstance(data.values[0], list) else 1
    return once("tensor_reduce", dtype or data.dtype, op, data, 1, shape=(rows, 1), **options)


def test_float_sums_go_from_left_to_right():
    values, total = random_floats(Random(7), 300, spread=4), 0
    for value in values:
        total = nearest(Fraction(total) + Fraction(value))
    assert total != nearest(sum(map(Fraction, values)))
    assert reduced(nl.add, f32(*values)).known == [total]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("add", 18), ("multiply", -252), ("maximum", 14), ("minimum", -2), ("bitwise_and", 2),
        ("bitwise_or", -1), ("bitwise_xor", -16), ("logical_and", 1), ("logical_xor", 0),
        ("subtract", U), ("less", U),
    ],
)  # fmt: skip
def test_each_reduction(name, expected):
    assert reduced(getattr(nl, name), i32(14, -2, 3, 3)).known == [expected]


def test_arithmetic_reductions_are_float32_and_bitwise_ones_exact():
    assert reduced(nl.maximum, i32(BIG + 1, 3), negate=True).known == [-BIG]
    assert reduced(nl.bitwise_or, i32(BIG, 1)).known == [BIG + 1]
    assert reduced(nl.bitwise_or, i32(2, 1), "int16").known == [U]


def test_integer_reductions_are_undefined_where_their_order_could_matter():
    data = i32([BIG - 2, 1, 1], [BIG, 1, 1], [BIG, -BIG, 1], [BIG - 1, -BIG, 1])
    assert reduced(nl.add, data).known == [[BIG], [U], [U], [0]]
    assert reduced(nl.multiply, i32([4096, 4096, 1], [4097, 4097, 3])).known == [[BIG], [U]]


def test_a_reduction_spoils_only_its_own_row():
    data = f32([1, 2], [U, 2], [NAN, 2], [0.0, -0.0], [-0.0, -1])
    assert reduced(nl.maximum, data).known == [[2], [U], [U], [U], [0]]
    assert reduced(nl.maximum, data, "int32").known == [[2], [U], [U], [0], [0]]


def test_reducing_some_of_several_axes():
    def body():
        data = tile(f32(*range(12))).reshape((1, 2, 2, 3))
        inner, both = empty("float32", 1, 4), empty("float32", 1, 2)
        nisa.tensor_reduce(inner, nl.add, data, 3)
        nisa.tensor_reduce(both, nl.add, data, (2, 3))
        return inner, both

    assert [seen.known for seen in run(body)] == [[3, 12, 21, 30], [15, 51]]


def test_reducing_across_partitions():
    def across(op, data):
        return once("tensor_partition_reduce", data.dtype, op, data, shape=(1, 3)).known

    assert across(nl.add, f32([1, 2, U], [3, 5, 1])) == [4, 7, U]
    assert across(nl.average, f32([1, 2, 0], [3, 5, 1])) == [2, 3.5, 0.5]
    words = i32([BIG, BIG + 1, 6], [0, 0, 3])
    assert across(nl.maximum, words) == [BIG, U, 6]
    assert across(nl.add, words) == [BIG, U, 9]
    assert across(nl.bitwise_or, words) == [BIG, BIG + 1, 7]


def test_scan():
    a, b, initial = f32([2, 3, 4], [1, U, 1]), f32([1, 1, 1], [5, 5, 5]), f32([1], [2])
    seen = once("tensor_tensor_scan", "float32", a, b, initial, nl.multiply, nl.add)
    assert seen.known == [[3, 10, 41], [7, U, U]]
    operands = f32(5, 7), f32(1, 2), 10.0, nl.subtract, nl.subtract
    assert once("tensor_tensor_scan", "float32", *operands).known == [-6, 11]
    assert once("tensor_tensor_scan", "float32", *operands, reverse0=True).known == [4, -5]
    assert once("tensor_tensor_scan", "float32", *operands, reverse1=True).known == [6, 1]


def test_a_scan_may_round_its_state_to_a_narrow_destination():
    ones = f32(1, 1, 1)
    seen = once("tensor_tensor_scan", "bfloat16", ones, ones, 255.0, nl.multiply, nl.add)
    assert (seen.known, seen.likely) == ([256, 256, U], [256, 256, 258])


def test_cumulative_puts_the_accumulator_on_the_right_and_refuses_words():
    def cumulative(data, op1, **options):
        return once("tensor_scalar_cumulative", data.dtype, data, nl.multiply, op1, 2.0, **options)

    assert cumulative(f32(1, 2, 4), nl.subtract).known == [2, 2, 6]
    assert cumulative(f32(-1, -3, 4), nl.maximum).known == [-2, -2, 8]
    assert cumulative(f32(1, 2), nl.add, imm1=10.0, reduce_cmd=CMD.load_reduce).known == [12, 16]
    assert cumulative(Data([1, 2], "int16"), nl.add).known == [2, 6]
    assert cumulative(i32(1, 2), nl.add).known == [U, U]


def test_each_engine_has_its_own_accumulators():
    def body():
        data, scratch = tile(f32(1, 2)), empty("float32", 1, 2)
        scalar, idle, vector = (empty("float32", 1, 1) for _ in range(3))
        running = empty("float32", 1, 2)
        nisa.activation(scratch, nl.square, data, reduce_op=nl.add, reduce_cmd=CMD.reset_reduce)
        nisa.tensor_scalar_reduce(scratch, data, nl.multiply, 100.0, nl.add)
        nisa.activation(scratch, nl.copy, data, None, 1.0, nl.add, scalar, CMD.reduce)
        nisa.activation(scratch, nl.copy, data, None, 1.0, nl.add, idle, CMD.idle)
        options = {"reduce_cmd": CMD.reduce, "reduce_res_negate": True}
        nisa.tensor_scalar_reduce(scratch, data, nl.add, 10.0, nl.add, vector, **options)
        nisa.tensor_scalar_cumulative(running, data, nl.add, nl.add, 0.0, reduce_cmd=CMD.reduce)
        return scalar, idle, vector, scratch, running

    assert [seen.known for seen in run(body)] == [[8], [8], [-323], [11, 12], [324, 326]]


def test_accumulators_are_undefined_until_set():
    def body():
        data, scratch = tile(f32(1, 2)), empty("float32", 1, 2)
        unset, reset, fresh, loaded, stale = totals = [empty("float32", 1, 1) for _ in range(5)]
        nisa.activation(scratch, nl.copy, data, None, 1.0, nl.add, unset, CMD.reduce)
        nisa.activation(scratch, nl.copy, data, None, 1.0, nl.add, reset, CMD.reset)
        nisa.activation_reduce(scratch, nl.copy, data, nl.add, fresh, bias=1.0)
        plain = scratch, data, nl.add, 0.0, nl.maximum
        nisa.tensor_scalar_reduce(*plain, loaded, False, CMD.load_reduce, 7.0)
        nisa.select_reduce(scratch, tile(Data([1, 1], "uint8")), data, 0.0)
        nisa.tensor_scalar_reduce(*plain, stale, False, CMD.reduce)
        return tuple(totals)

    assert [seen.known for seen in run(body)] == [[U], [0], [5], [7], [U]]


def test_range_select_reduces_before_it_narrows():
    def body():
        dst, largest = empty("bfloat16", 2, 4), empty("float32", 2, 1)
        data, low, high = tile(f32([U, 2, 3, 9], [1, 2, 3, 4])), f32([11], [0]), f32([13], [0])
        bounds = nl.greater_equal, nl.less, tile(low), tile(high)
        nisa.range_select(dst, data, *bounds, reduce_res=largest, range_start=10)
        return dst, largest

    dst, largest = run(body)
    assert dst.known == [[-INF, 2, 3, -INF], [-INF] * 4]
    assert largest.known == [[3], [LOWEST]]


def test_select_reduce():
    def body():
        dst, largest = empty("float32", 2, 2), empty("float32", 2, 1)
        predicate, data = tile(Data([[0, 5], [U, 0]], "uint8")), tile(f32([1, U], [3, 4]))
        otherwise = tile(f32([7], [8]))
        nisa.select_reduce(
            dst, predicate, data, otherwise, largest, CMD.reset_reduce, nl.maximum, True
        )
        return dst, largest

    assert [seen.known for seen in run(body)] == [[[1, 7], [U, 4]], [[7], [U]]]
    assert once("select_reduce", "float32", Data([1], "uint8"), i32(1), 0.0).known == [U]


def product(stationary, moving, shape, **options):
    return once("nc_matmul", "float32", stationary, moving, shape=shape, buffer="psum", **options)


def test_matmul_transposes_the_stationary_tile_and_sums_widely():
    left, right = f32([1, 2], [3, 4]), f32([5, 6, 7], [8, 9, 10])
    assert product(left, right, (2, 3)).known == [[29, 33, 37], [42, 48, 54]]
    assert product(f32([BIG], [1], [1]), f32([1], [1], [1]), (1, 1)).known == [BIG + 2]
    assert product(f32([1, U]), f32([5, U, 7]), (2, 3)).known == [[5, U, 7], [U, U, U]]
    assert product(i32(1), i32(1), (1, 1)).known == [U]


def test_matmul_as_a_transpose_keeps_infinities_apart():
    data, identity = f32([1, INF], [3, 4]), f32([1, 0], [0, 1])
    assert product(data, identity, (2, 2), is_transpose=True).known == [[1, 3], [INF, 4]]
    assert product(data, data, (2, 2), is_transpose=True).known == [[U, U], [U, U]]


def test_double_rows_extend_the_contraction():
    def body():
        dst = empty("float32", 1, 2, buffer="psum")
        left = tile(Data([1, 2], "float8_e4m3")).reshape((1, 2, 1))
        right = tile(Data([3, 4, 5, 6], "float8_e4m3")).reshape((1, 2, 2))
        nisa.nc_matmul(dst, left, right, perf_mode=nisa.matmul_perf_mode.double_row)
        return dst

    assert run(body).known == [13, 16]


@pytest.mark.parametrize(
    ("initial", "flags", "expected"),
    [
        (None, [None, None, None], 18),
        (None, [False, True], 12),
        (None, [None, False], 6),
        (None, [True], U),
        (1.0, [True], 7),
        (1.0, [False], 6),
        (1.0, [None], U),
        (0.0, [None], 6),
    ],
)
def test_accumulation_in_psum(initial, flags, expected):
    def body():
        dst = empty("float32", 1, 1, buffer="psum")
        if initial is not None:
            nisa.memset(dst, initial)
        for flag in flags:
            nisa.nc_matmul(dst, tile(f32(2)), tile(f32(3)), accumulate=flag)
        return dst

    assert run(body).known == [expected]


def test_psum_accumulates_by_region_and_in_float32():
    def body():
        dst, one = empty("float32", 1, 2, buffer="psum"), tile(f32(1))
        nisa.nc_matmul(dst[:, 0:1], one, tile(f32(BIG)))
        for _ in range(2):
            nisa.nc_matmul(dst, one, tile(f32(1, 1)))
        return dst

    assert run(body).known == [BIG, 2]


@pytest.mark.parametrize(("trips", "expected"), [(1, 6), (2, U)])
def test_an_open_accumulate_flag_is_ambiguous_in_a_run_time_loop(trips, expected):
    def body():
        dst, a, b = empty("float32", 1, 1, buffer="psum"), tile(f32(2)), tile(f32(3))
        nl.fori_loop(0, trips, lambda _: nisa.nc_matmul(dst, a, b))
        return dst

    assert run(body).known == [expected]
