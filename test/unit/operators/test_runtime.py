"""Correct operators give the right results, on the host and on Xtensa."""

import numpy as np
import pytest
from unit.operators.support import POISON, call, tile

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators import TileArgument
from gpsimd_compiler.target import TRN3


@pytest.fixture
def working(library, on):
    return library("working.cpp", on)


def random_words(*shape):
    return np.random.default_rng(0).integers(0, 2**32, shape, dtype=np.uint32)


@pytest.mark.parametrize("shape", [(128, 512), (60, 3), (1, 4096)])
def test_vector_add_of_the_paper(library, on, shape):
    a, b = random_words(2, *shape).view(np.int32) >> 2
    total = call(library("vadd_i32.cpp", on), "vadd_i32", [a, b], shape, np.int32)
    np.testing.assert_array_equal(total, a + b)


def test_sanitizers_accept_a_correct_operator(library):
    a = np.arange(128 * 33, dtype=np.int32).reshape(128, 33)
    sanitized = library("vadd_i32.cpp", "host", sanitize=True)
    np.testing.assert_array_equal(call(sanitized, "vadd_i32", [a, a], a.shape, np.int32), 2 * a)


def test_views_with_strides_reversal_and_broadcast(working):
    source = np.arange(64 * 40, dtype=np.uint16).reshape(64, 40)
    view = TileArgument(source.view(np.uint8), DType.uint16, 32, 9, 12, ((-2, 3), (0, 2), (10, 3)))
    output = np.zeros((9, 18), np.uint16)
    working.call("copy_u16", [view], [tile(output)])
    columns = [6 + 10 * k - 2 * i for k in range(3) for _ in range(2) for i in range(3)]
    np.testing.assert_array_equal(output, source[32:41, columns])


def test_output_that_aliases_an_input_keeps_its_values_and_its_gaps(working):
    values = random_words(20, 16) >> 1
    expected = values.copy()
    expected[:, 1:11:2] += 1
    view = TileArgument(values.view(np.uint8), DType.uint32, 0, 20, 4, ((2, 5),))
    working.call("increment_in_place", [view], [view])
    np.testing.assert_array_equal(values, expected)


def test_only_bytes_that_are_output_and_not_input_are_poisoned(working):
    values = np.ones((2, 6), np.uint32)
    memory = values.view(np.uint8)
    read = TileArgument(memory, DType.uint32, 0, 2, 0, ((1, 2),))
    written = TileArgument(memory, DType.uint32, 1, 1, 0, ((2, 3),))
    working.call("increment_in_place", [read], [written])
    assert values.tolist() == [[1] * 6, [2, 1, POISON + 1, 1, POISON + 1, 1]]


def test_queued_copies_of_the_longest_rows_keep_their_order(working):
    values = random_words(100, TRN3.copy_row_bytes // 4)
    np.testing.assert_array_equal(call(working, "queued_copy", [values], values.shape), values)


def test_ninth_copy_drains_the_ring(working):
    values = random_words(1, 9)
    assert (call(working, "ninth_copy", [values], (8, 1)) == values[0, 7]).all()


@pytest.mark.parametrize(
    ("dims", "ndims", "contiguous", "elements"),
    [
        (((1, 2), (99, 1), (2, 3), (6, 2), (12, 2)), 1, 1, 24),
        (((1, 2), (4, 3)), 2, 0, 6),
        (((2, 3),), 1, 0, 3),
        ((), 1, 1, 1),
    ],
)
def test_call_describes_itself_with_merged_dimensions(working, dims, ndims, contiguous, elements):
    view = TileArgument(np.zeros((1, 48), np.uint8), DType.bfloat16, 0, 1, 0, dims)
    facts = np.zeros((8, 8), np.uint32)
    working.call("describe", [view, view], [tile(facts)])
    assert facts.tolist() == [[core, 8, 2, 1, 6, ndims, contiguous, elements] for core in range(8)]


def test_scans_in_a_row_wrap_and_do_not_disturb_each_other(working):
    values = random_words(8, 11)
    result = call(working, "scan_columns", [values], (8, 12))
    sums = values.cumsum(axis=0, dtype=np.uint32)
    np.testing.assert_array_equal(result[:, :-1], sums - values)
    assert (result[:, -1] == sums[-1, -1]).all()


def test_barriers_let_cores_exchange_data(working):
    assert call(working, "rotate", [], (8, 1)).ravel().tolist() == [10, 20, 30, 40, 50, 60, 70, 0]


def test_each_core_has_its_own_static_data(working):
    assert call(working, "private_statics", [], (8, 1)).ravel().tolist() == list(range(100, 108))


def test_nearly_all_of_the_stack_is_usable(working):
    assert (call(working, "full_stack", [np.array([[21]], np.uint32)], (8, 1)) == 42).all()


def test_tiles_can_be_given_their_addresses(working):
    sbuf = np.zeros((TRN3.partitions, TRN3.sbuf_partition_bytes), np.uint8)
    scratch = TileArgument(sbuf, DType.int32, 5, 1, 0, ((1, TRN3.scratch_words),))
    sbuf[5, :1024] = 0x7F
    output = TileArgument(sbuf, DType.uint32, 120, 8, TRN3.sbuf_partition_bytes - 4, ((1, 1),))
    working.call_placed("rotate", [], [output], scratch)
    assert sbuf[120:, -4].tolist() == [10, 20, 30, 40, 50, 60, 70, 0]


def test_soft_float_equals_numpy(working):
    edges = np.array([0, -0.0, 1, -1.5, 2.5, 1e-45, 1e-38, 3e38, np.inf, -np.inf, np.nan], "f4")
    pairs = random_words(128 * 64, 2).view(np.float32)
    pairs[:4000] = np.random.default_rng(1).normal(0, 1000, (4000, 2))
    pairs[: edges.size**2] = [(a, b) for a in edges for b in edges]
    a, b = pairs.T
    result = call(working, "float_operations", [pairs.reshape(128, -1)], (128, 64 * 9))
    result = result.reshape(-1, 9).T

    with np.errstate(all="ignore"):
        floats = [a + b, a - b, a * b, a / b, np.rint(a), a.view(np.uint32).astype(np.float32)]
        floats += [(a < b).astype(np.uint32).view(np.float32), a * np.float32(0.1)]
        truncated = np.where(abs(a) < 2**31, a, -(2**31)).astype(np.int32)
    for found, expected in zip(result[:8], floats, strict=True):
        both_nan = np.isnan(found.view(np.float32)) & np.isnan(expected)
        np.testing.assert_array_equal(found[~both_nan], expected.view(np.uint32)[~both_nan])
    np.testing.assert_array_equal(result[8].view(np.int32), truncated)


# Optimising for size, clang calls helpers for shifts too.
@pytest.mark.parametrize("cflags", [(), ("-Oz",)])
def test_64_bit_arithmetic_equals_python(library, on, cflags):
    rng = np.random.default_rng(2)
    pairs = random_words(128, 4).view(np.uint64)
    pairs[32:] >>= rng.integers(0, 56, (96, 2), dtype=np.uint64)
    pairs[96:, 1] = -pairs[96:, 1]
    pairs[:4] = [(0, 1), (2**64 - 1, 1), (2**63, 2**63), (2**64 - 1, 2**32)]
    pairs[pairs[:, 1] == 0, 1] = 32
    operators = library("working.cpp", on, **({"cflags": cflags} if cflags else {}))
    results = call(operators, "wide_operations", [pairs.view(np.uint32)], (128, 16))

    for found, (a, b), (x, y) in zip(
        results.view(np.uint64).tolist(), pairs.tolist(), pairs.view(np.int64).tolist(), strict=True
    ):
        quotient = abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
        shifts = [a << b % 64, a >> b % 64, x >> b % 64]
        expected = [a * b, a // b, a % b, quotient, x - quotient * y, *shifts]
        assert found == [value % 2**64 for value in expected]


def test_memory_functions_at_every_alignment(working):
    cases = [(to, at, size) for to in range(5) for at in range(5) for size in (0, 3, 8, 23, 49)]
    results = call(working, "memory_functions", [np.array(cases, np.uint8)], (125, 193), np.uint8)
    for found, (to, at, size) in zip(results.tolist(), cases, strict=True):
        copied, moved, filled, source = (list(range(64 * k, 64 * k + 64)) for k in range(4))
        copied[to : to + size] = source[at : at + size]
        moved[to : to + size] = moved[at : at + size]
        filled[to : to + size] = [0xEE] * size
        order = 1 if size == 0 else 1 + (to > at) - (to < at)
        assert found == [*copied, *moved, *filled, order]
