"""Direct and indirect transfers, and indices out of bounds."""

from pathlib import Path
from random import Random

import pytest
from unit.interpreter.support import (
    INT_MAX,
    NAN,
    UINT_MAX,
    Data,
    U,
    empty,
    f32,
    hbm,
    i32,
    nisa,
    nl,
    once,
    published,
    run,
    tile,
    u32,
)

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.sim.interpreter import BoundsError

SKIP, ERROR = nisa.oob_mode.skip, nisa.oob_mode.error
TABLE = i32([0, 1], [10, 11], [20, 21], [30, 31], [40, 41])


def rows_at(table, indices, width=2, offset=0, dtype="int32"):
    column = tile(Data([[index] for index in indices], dtype))
    return table.ap([[width, len(indices)], [1, width]], offset, vector_offset=column)


def gathered(indices, mode=ERROR, **options):
    def body():
        dst = empty("int32", len(indices), 2)
        nisa.memset(dst, -5)
        nisa.dma_copy(dst, rows_at(hbm(TABLE), indices, **options), oob_mode=mode)
        return dst

    return run(body)


def scattered(indices, rows, mode=ERROR, **options):
    def body():
        table = published(hbm(TABLE))
        nisa.dma_copy(rows_at(table, indices, **options), tile(i32(*rows)), oob_mode=mode)
        return table

    return run(body)


def test_elements_pair_up_in_row_major_order():
    assert once("dma_copy", "int32", i32([1, 2, 3], [4, 5, 6]), shape=(3, 2)).known == [
        [1, 2], [3, 4], [5, 6],
    ]  # fmt: skip


def test_zero_and_negative_strides():
    seen = run(lambda: hbm(TABLE).ap([[0, 2], [-2, 3]], offset=5))
    assert seen.known == [[21, 11, 1], [21, 11, 1]]


def test_a_gather_ignores_the_first_stride():
    def body():
        return hbm(TABLE).ap([[1, 3], [1, 1]], 1, vector_offset=tile(u32([4], [0], [4])))

    assert run(body).known == [[41], [1], [41]]


def test_an_index_steps_by_whole_rows_whatever_the_dtype():
    def body():
        return hbm(TABLE).ap([[4, 1], [1, 4]], vector_offset=tile(i32(3)), dtype=nl.int16)

    assert run(body).known == [30, 0, 31, 0]


def test_a_scalar_offset_moves_the_whole_view():
    def body():
        down = hbm(TABLE).ap([[2, 2], [1, 2]], scalar_offset=tile(i32(3)))
        along = tile(TABLE).ap([[2, 2], [1, 1]], scalar_offset=tile(i32(1)), indirect_dim=1)
        return down, along

    assert [seen.known for seen in run(body)] == [[[30, 31], [40, 41]], [[1], [11]]]


def test_a_scalar_offset_cannot_leave_its_partition():
    with pytest.raises(BoundsError, match="leave the tensor"):
        run(lambda: tile(TABLE).ap([[2, 1], [1, 2]], scalar_offset=tile(i32(1)), indirect_dim=1))


@pytest.mark.parametrize(("index", "dtype"), [(5, "int32"), (-1, "int32"), (UINT_MAX, "uint32")])
def test_an_index_out_of_bounds_is_an_error(index, dtype):
    with pytest.raises(BoundsError, match=f"from 0 to below 5, found {index}$") as raised:
        gathered([4, index], dtype=dtype)
    assert isinstance(raised.value, CheckError)
    where, lines = raised.value.where, Path(__file__).read_text().splitlines()
    assert Path(where.file).name == "test_dma.py"
    assert "nisa.dma_copy(dst, rows_at(" in lines[where.line - 1]
    with pytest.raises(BoundsError):
        scattered([index], [[1, 2]], dtype=dtype)


def test_a_row_that_leaves_the_tensor_is_an_error():
    assert gathered([3], offset=1).known == [31, 40]
    with pytest.raises(BoundsError, match="index 4 is below its bound of 5, but"):
        gathered([4], offset=1)


def test_skipped_rows_keep_the_old_bytes():
    seen = gathered([-1, 2, 5, INT_MAX], SKIP)
    assert (seen.known, seen.why) == ([[-5, -5], [20, 21], [-5, -5], [-5, -5]], "")
    assert gathered([9], SKIP).known == [-5, -5]
    assert scattered([-1, 1, 5], [[U, 2], [3, 4], [5, 6]], SKIP).known == [
        [0, 1], [3, 4], [20, 21], [30, 31], [40, 41],
    ]  # fmt: skip


def test_a_skipped_row_is_not_converted():
    def body():
        dst = tile(i32([1, 2], [3, 4]))
        nisa.dma_copy(dst, rows_at(hbm(f32([NAN, NAN], [7, 8])), [-1, 1]), oob_mode=SKIP)
        return dst

    assert run(body).known == [[1, 2], [7, 8]]


def test_skipping_is_undefined_for_a_partial_row_or_an_offset_that_wraps():
    assert gathered([3, 4], SKIP, offset=1).known == [[31, 40], [U, U]]
    assert gathered([2**29 + 1, 2**29 + 5], SKIP).known == [[U, U], [-5, -5]]
    assert scattered([4], [[7, 8]], SKIP, offset=1).known[3:] == [[30, 31], [40, U]]
    assert scattered([2**29 + 1], [[7, 8]], SKIP).known[:3] == [[0, 1], [U, U], [20, 21]]


def test_an_undefined_index_or_source_spoils_what_it_could_reach():
    assert gathered([1, U]).known == [[10, 11], [U, U]]
    assert scattered([1, U], [[1, 2], [3, 4]]).known == [[U, U]] * 5
    assert scattered([1], [[U, 2]]).known[:3] == [[0, 1], [U, 2], [20, 21]]


def test_an_undefined_index_is_never_a_bounds_error():
    # Fresh integers read as 4.
    assert run(lambda: rows_at(hbm(i32([1, 2])), [U])).known == [U, U]


def test_duplicate_scatter_indices_are_undefined_where_the_values_differ():
    seen = scattered([1, 0, 1, 1], [[7, 8], [5, 6], [7, 9], [7, 8]])
    assert (seen.known[:2], seen.likely[1]) == ([[5, 6], [7, U]], [7, 8])
    assert "different values are written to one place" in seen.why
    assert scattered([1, 1], [[7, 8], [7, 8]]).why == ""


@pytest.mark.parametrize("width", [1, 2, 3])
def test_scatters_against_a_list_of_every_write(width):
    # Rows of three elements overlap their neighbours.
    rng = Random(width)
    for _ in range(10):
        indices = [rng.choice([-1, 0, 1, 2, 3]) for _ in range(5)]
        rows = [[rng.choice([-7, -7, 300]) for _ in range(width)] for _ in indices]
        writes = {}
        for index, row in zip(indices, rows, strict=True):
            for lane, value in enumerate(row if index >= 0 else []):
                writes.setdefault(2 * index + lane, []).append(value)
        cells = [writes.get(at, [10 * (at // 2) + at % 2]) for at in range(10)]
        seen = scattered(indices, rows, SKIP, width=width)
        assert [v for row in seen.likely for v in row] == [cell[-1] for cell in cells]
        agreed = [cell[0] if len(set(cell)) == 1 else U for cell in cells]
        assert [v for row in seen.known for v in row] == agreed


def test_a_destination_with_a_zero_stride_is_a_scatter_with_duplicates():
    def body():
        dst = empty("int32", 1, 2, buffer="private_hbm")
        nisa.dma_copy(dst.ap([[0, 2], [1, 2]]), tile(i32([1, 2], [1, 3])))
        return dst

    assert run(body).known == [1, U]


def test_a_gather_straight_into_a_scatter():
    def body():
        table = published(hbm(TABLE))
        nisa.dma_copy(rows_at(table, [0, 1, 9]), rows_at(hbm(TABLE), [-1, 4, 3]), oob_mode=SKIP)
        return table

    assert run(body).known == [[0, 1], [40, 41], [20, 21], [30, 31], [40, 41]]


def test_a_scatter_add_needs_unique_indices():
    def body():
        table = published(hbm(TABLE))
        cells = rows_at(table, [3, 1, -1, 1, -1])
        nisa.dma_compute(cells, [cells, tile(f32(*[[2, 3]] * 5))], nl.add, oob_mode=SKIP)
        return table

    seen = run(body)
    assert seen.known == [[0, 1], [U, U], [20, 21], [32, 34], [40, 41]]
    assert "not unique" in seen.why


def test_a_gather_add_leaves_skipped_rows_exactly_as_they_were():
    def body():
        dst = tile(i32([1, 2], [2**24 + 1, U]))
        nisa.dma_compute(dst, [dst, rows_at(hbm(TABLE), [2, -1])], nl.add, oob_mode=SKIP)
        return dst

    assert run(body).known == [[21, 23], [2**24 + 1, U]]


def test_dma_compute_knows_only_plain_sums():
    def body():
        dst, one = empty("float32", 1, 1), tile(f32(1))
        nisa.dma_compute(dst, [one, one], nl.add, scales=[1.0, 2.0])
        return dst

    assert run(body).known == [U]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((2, 4), [0, 4, 1, 5, 2, 6, 3, 7]),
        ((2, 2, 2), [0, 4, 2, 6, 1, 5, 3, 7]),
        ((1, 2, 2, 2), [0, 2, 4, 6, 1, 3, 5, 7]),
    ],
)
def test_dma_transpose(shape, expected):
    def body():
        dst = empty("int32", shape[-1], 8 // shape[-1])
        nisa.dma_transpose(dst, hbm(i32(*range(8))).reshape(shape))
        return dst

    assert [value for row in run(body).known for value in row] == expected


def test_an_indirect_transpose_skips_columns():
    def body():
        dst = tile(i32([-1, -2, -3], [-4, -5, -6]))
        nisa.dma_transpose(dst, rows_at(hbm(TABLE), [4, 7, 1]), oob_mode=SKIP)
        return dst

    assert run(body).known == [[40, -2, 10], [41, -5, 11]]
