"""Search, sort, select and gather instructions."""

from itertools import groupby
from random import Random

import pytest
from unit.interpreter.support import (
    BIG,
    INF,
    INT_MAX,
    INT_MIN,
    NAN,
    UINT_MAX,
    Data,
    U,
    empty,
    f32,
    i32,
    nisa,
    nl,
    once,
    run,
    tile,
    u32,
)

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.sim.interpreter import BoundsError


def eight(instruction, dtype, *arguments, rows=1):
    return once(instruction, dtype, *arguments, shape=(rows, 8))


def replaced(data, vals, imm):
    def body():
        dst, where = tile(data), empty("uint32", 1, 8)
        nisa.nc_match_replace8(dst, dst, tile(vals), imm, where)
        return dst, where

    return [seen.known for seen in run(body)]


def descending_order(keys):
    def body():
        rest, order = tile(f32(*keys)), empty("uint32", 1, len(keys))
        for first in range(0, len(keys), 8):
            largest = empty("float32", 1, 8)
            nisa.max8(largest, rest)
            nisa.nc_match_replace8(rest, rest, largest, -INF, order[:, first : first + 8])
        return order

    return run(body).known


def test_max8_keeps_duplicates_and_compares_in_float32():
    seen = eight("max8", "int32", i32(3, BIG + 1, 3, -1, 0, 9, 2, -7, 5, -8))
    assert seen.known == [BIG, 9, 5, 3, 3, 2, 0, -1]


def test_max8_of_nans_zeros_and_undefined_rows():
    rest = [1, 2, 3, 4, 5, 6, -1]
    data = f32([NAN, 0, *rest], [U, 0, *rest], [-0.0, 0.0, *rest], [-0.0, -0.0, *rest])
    seen = eight("max8", "float32", data, rows=4)
    assert seen.known == [[U] * 8, [U] * 8, [6, 5, 4, 3, 2, 1, U, U], [6, 5, 4, 3, 2, 1, 0, 0]]
    assert seen.bits[2][6:] == [0, 0x80000000]


@pytest.mark.parametrize(("dtype", "missing"), [("uint16", 0xFFFF), ("uint32", UINT_MAX)])
def test_find_index8_gives_repeats_in_ascending_slots(dtype, missing):
    data, vals = f32(5, 7, 5, 1, 7, 5, 2, 3, 4), f32(5, 4, 5, 9, 7, 7, 7, 5)
    assert eight("nc_find_index8", dtype, data, vals).known == [0, 8, 2, missing, 1, 4, missing, 5]


def test_matches_are_undefined_where_an_exact_comparison_would_differ():
    others = [2, 3, 4, 5, 6]
    data, vals = i32(BIG + 1, BIG, 1, *others), i32(BIG, 1, 9, *others)
    seen = eight("nc_find_index8", "uint32", data, vals)
    assert (seen.known, seen.likely[0]) == ([U, 2, UINT_MAX, 3, 4, 5, 6, 7], 0)
    data, vals = f32(NAN, -0.0, 1, *others), f32(NAN, 0.0, 1, *others)
    assert eight("nc_find_index8", "uint32", data, vals).known == [U, U, 2, 3, 4, 5, 6, 7]


def test_match_replace8_works_from_the_last_slot_down():
    data, vals = f32(6, 1, 6, 9, 6, 2, 6, 3, 4, 5), f32(9, 6, 6, 6, 5, 4, 3, 2)
    rest, where = replaced(data, vals, -1.0)
    assert rest == [-1, 1, -1, -1, -1, -1, 6, -1, -1, -1]
    assert where == [3, 4, 2, 0, 9, 8, 7, 5]


def test_match_replace8_on_integers_and_without_a_match():
    data, vals = i32(1, 2, 3, 4, 5, 6, 7, BIG + 1, BIG + 2), f32(1, 2, 3, 4, 5, 6, 7, 8)
    rest, where = replaced(data, vals, -INF)
    assert rest == [INT_MIN] * 7 + [U, BIG + 2]
    assert where == [0, 1, 2, 3, 4, 5, 6, U]


def test_sixteen_equal_keys_sort_unstably():
    assert descending_order([1] * 16)[::-1] == [*range(8, 16), *range(8)]


@pytest.mark.parametrize("distinct", [2, 7, 40])
def test_the_tie_order_of_the_sort(distinct):
    rng = Random(distinct)
    keys = [rng.randrange(distinct) for _ in range(64)]
    stable = sorted(range(64), key=lambda position: (-keys[position], position))
    expected = []
    for first in range(0, 64, 8):
        for _, equal in groupby(stable[first : first + 8], keys.__getitem__):
            expected += reversed(list(equal))
    assert expected != stable
    assert descending_order(keys) == expected


def test_a_key_equal_to_the_replacement_repeats_an_index():
    assert descending_order([*range(15, 0, -1), -INF]) == [*range(15), 0]


def test_nonzero_uses_one_partition_of_each_core():
    def body():
        rows = [[U] * 4 for _ in range(49)]
        rows[0], rows[16] = [0, 2, 0, -1], [0, 0, 0, 0]
        rows[32], rows[48] = [-0.0, 1, 1, 1], [NAN, 1, 1, 1]
        dst = empty("int32", 49, 5)
        nisa.memset(dst, 77)
        nisa.nonzero_with_count(dst, tile(f32(*rows)), index_offset=BIG, padding_val=-9)
        return dst

    expected = [[77] * 5] * 49
    expected[0], expected[16] = [BIG + 1, BIG + 3, -9, -9, 2], [-9, -9, -9, -9, 0]
    expected[32] = expected[48] = [U] * 5
    assert run(body).known == expected


def test_nc_n_gather_works_within_each_partition():
    data, indices = i32([BIG + 1, U, 12], [20, 21, 22]), u32([2, 0, 1, 0], [1, 1, U, 2])
    seen = once("nc_n_gather", "int32", data, indices, shape=(2, 4))
    assert seen.known == [[12, BIG + 1, U, BIG + 1], [21, 21, U, 22]]
    with pytest.raises(BoundsError, match="from 0 to below 3, found 3"):
        once("nc_n_gather", "int32", data, u32([2], [3]), shape=(2, 1))


def gathered_locally(lists, lanes, **options):
    """Partition p holds 100 p + column. Each core's list has 32 indices, in two columns."""
    data = i32(*([100 * row + lane for lane in range(40)] for row in range(32)))
    index = Data([[ours[row], ours[16 + row]] for ours in lists for row in range(16)], "uint16")
    return once("local_gather", "int32", data, index, shape=(32, lanes), **options).known


def test_local_gather_shares_a_list_that_runs_down_the_partitions():
    lists = [list(range(31, -1, -1)), [3 * i % 37 for i in range(32)]]
    assert gathered_locally(lists, 32) == [
        [100 * row + index for index in lists[row // 16]] for row in range(32)
    ]
    assert gathered_locally(lists, 6, num_elem_per_idx=2, num_valid_indices=3) == [
        [100 * row + index + step for index in lists[row // 16][:3] for step in (0, 1)]
        for row in range(32)
    ]


def test_undefined_local_gathers():
    lists = [[39, 40, *[0] * 30]] * 2
    assert gathered_locally(lists, 2, num_valid_indices=2)[1] == [139, U]
    assert gathered_locally(lists, 3, num_elem_per_idx=2, num_valid_indices=1)[0] == [U] * 3
    with pytest.raises(InputError, match="expected 1 to 2 indices, found 32"):
        gathered_locally(lists, 2)


def test_stream_shuffle_works_in_place_in_each_quadrant():
    mask = [31, 255, 0, 32, *range(4, 32)]

    def body():
        data = tile(i32(*([BIG + row] for row in range(64))))
        nisa.nc_stream_shuffle(data, data, mask)
        return data

    origins = [31, 1, 0, U, *range(4, 32), 63, 33, 32, U, *range(36, 64)]
    assert run(body).known == [[U if origin is U else BIG + origin] for origin in origins]


@pytest.mark.parametrize(
    ("src", "reverse", "expected"),
    [
        (i32(BIG + 1, U, 7, U, 9), False, [BIG + 1, 2, U, U, U]),
        (i32(BIG + 1, 6, 7, U, 9), True, [1, 6, 7, 4, U]),
        (-1, False, [-1, 2, U, -1, U]),
        (BIG + 1, False, [U, 2, U, U, U]),
    ],
)
def test_a_predicated_copy_keeps_what_it_does_not_select(src, reverse, expected):
    def body():
        dst, predicate = tile(i32(1, 2, U, 4, 5)), tile(Data([256, 0, 0, 1, U], "uint16"))
        source = tile(src) if isinstance(src, Data) else src
        nisa.tensor_copy_predicated(dst, source, predicate, reverse)
        return dst

    assert run(body).known == expected


def test_affine_select():
    data = i32([BIG + 1, 2, 3], [U, U, 6])
    seen = once("affine_select", "int32", [[1, 3]], -1, data, 2.5, nl.greater_equal)
    assert seen.known == [[BIG + 1, 2, 3], [2, U, 6]]
    seen = once("affine_select", "int32", [[1, 2]], 0, i32(8, 9), 0.0, nl.greater, INT_MAX)
    assert seen.known == [8, U]


def test_sequence_bounds():
    seen = once("sequence_bounds", "int32", i32(4, 4, 2, 0, 0, 7), shape=(1, 2, 6))
    assert seen.known == [[0, 0, 2, 6, 6, 5], [2, 2, 3, -1, -1, 6]]
    assert once("sequence_bounds", "int32", i32(-1), shape=(1, 2)).known == [U, U]
    with pytest.raises(InputError, match=r"expected shapes \[1, 2\] and \[1, 2, 2\]"):
        once("sequence_bounds", "int32", i32(1, 2))
