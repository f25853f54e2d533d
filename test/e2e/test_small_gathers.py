"""Gathers that are stacked or absorbed give the same bits and errors, whatever is around them."""

import random

import ml_dtypes
import numpy as np
import pytest
from support.frontend import nisa, nl
from support.operators.running import built as built_operator
from support.operators.running import meaning
from support.regions import Case, Offloaded, built, scalar
from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.irregular.gather import GatherSettings
from gpsimd_compiler.driver.operator_calls import CompiledCalls
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.operators import fastest_operator
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.target import TRN3

LARGE = 20_000
"""Rows of a table that no core can hold."""


def program(steps, extent=300, width=1, dtype=np.int32, columns=None, reuse=False, spoil=None):
    """A step is (what, rows), and has its own column of indices. Every gather is stored."""
    first, count = columns or (0, width)

    def kernel(table, indices, values):
        out = nl.ndarray((len(steps), 128, count), table.dtype, nl.shared_hbm)
        shared = nl.ndarray((128, 1), nl.int32), nl.ndarray((128, count), table.dtype)
        for number, (what, rows) in enumerate(steps):
            index, tile = (each[:rows] for each in shared)
            if not reuse:
                index, tile = nl.ndarray((rows, 1), nl.int32), nl.ndarray((rows, count), tile.dtype)
            nisa.dma_copy(index, indices[:rows, number : number + 1])
            chosen = table.ap([[width, rows], [1, count]], first, vector_offset=index)
            own = values[number, :rows, :]
            mode = nisa.oob_mode.skip if "skip" in what else nisa.oob_mode.error
            if "scatter" in what or "skip" in what:
                nisa.dma_copy(tile, own)
            if "scatter" in what:
                nisa.dma_copy(chosen, tile, oob_mode=mode)
                continue
            if what == "write":
                nisa.dma_copy(table[:rows, first : first + count], own)
                continue
            source = table[:rows, first : first + count] if what == "read" else chosen
            nisa.dma_copy(tile, source, oob_mode=mode)
            if what == "chase":
                following = scalar(tile[:, :1], nl.bitwise_and, 127)
                tile = nl.load(
                    table.ap([[width, rows], [1, count]], first, vector_offset=following)
                )
            nisa.dma_copy(out[number, :rows, :], tile)
        # Any region will do: gathers are stacked only in a kernel with a call.
        mixed = nl.ndarray((1, 1), nl.int32, nl.shared_hbm)
        nisa.dma_copy(mixed, scalar(nl.load(indices[:1, :1]), nl.bitwise_xor, 5))
        return out, mixed, table

    rng = np.random.default_rng(len(steps))
    # Few rows, so that most gathers meet a scatter, and the last, so that the bound is exact.
    used = [*range(140), extent - 1]
    indices = np.stack([rng.permutation(used)[:128] for _ in steps], 1).astype(np.int32)
    inputs = {
        "table": rng.integers(0, 120, (extent, width)).astype(dtype),
        "indices": indices,
        "values": rng.integers(0, 120, (len(steps), 128, count)).astype(dtype),
    }
    if spoil is not None:
        spoil(indices)
    return Offloaded(Case(kernel, inputs)).check()


def indirect_dmas(result):
    copies = (op for op in result.kernel.walk() if nki.is_instruction(op, "dma_copy"))
    return sum(any(op.view(side).index for side in ("dst", "src")) for op in copies)


def absorbed(result):
    return [call.instructions_replaced for call in result.calls if "in a table" in call.found]


HISTORY = [("scatter", 128), ("gather", 128), ("gather", 128)] * 3 + [("scatter", 7), ("gather", 7)]


@pytest.mark.parametrize(
    ("heights", "left"),
    [([60] * 4, 2), ([64] * 3, 2), ([32] * 4, 1), ([5, 33, 20], 2), ([65] * 2, 2)],
)
def test_short_gathers_share_dmas(heights, left):
    result = program([("gather", rows) for rows in heights], extent=LARGE)
    assert indirect_dmas(result) == left


def test_rows_of_fp8_are_stacked_as_bytes():
    result = program([("gather", 9)] * 2, extent=4 * LARGE, dtype=ml_dtypes.float8_e5m2)
    assert indirect_dmas(result) == 1
    result.check_printing()


@pytest.mark.parametrize("between", ["scatter", "write", "skip gather"])
def test_what_is_never_stacked(between):
    steps = [("gather", 8), (between, 8), ("gather", 8)]
    left = {"scatter": 3, "write": 2, "skip gather": 2}[between]
    assert indirect_dmas(program(steps, extent=LARGE)) == left


@pytest.mark.parametrize(
    "spelling",
    [
        {},
        {"width": 3, "dtype": np.float32},
        {"width": 5, "columns": (1, 2), "dtype": np.uint8},
        {"extent": 2003, "dtype": np.int16},
        {"width": 2, "dtype": ml_dtypes.float8_e4m3fn},
    ],
    ids=str,
)
def test_one_call_for_the_gathers_and_scatters_of_a_table(spelling):
    result = program(HISTORY, **spelling)
    assert (absorbed(result), indirect_dmas(result)) == ([len(HISTORY)], 0)
    result.check_printing()


def test_a_reused_tile_ends_a_call_only_where_an_operand_overwrites_a_result():
    assert absorbed(program([("gather", 128)] * 5, reuse=True)) == [5]
    assert absorbed(program(HISTORY, reuse=True)) == [3, 3, 3]


@pytest.mark.parametrize("between", ["write", "read", "skip scatter", "skip gather"])
def test_another_access_to_the_table_ends_a_call(between):
    result = program([*HISTORY, (between, 100), *HISTORY])
    assert absorbed(result) == [len(HISTORY)] * 2
    assert len({call.callee for call in result.calls if "in a table" in call.found}) == 1


def test_a_table_that_no_core_holds_and_offload_never_keep_their_dmas():
    result = program(HISTORY, extent=LARGE)
    assert indirect_dmas(result) == len(HISTORY)
    assert indirect_dmas(Offloaded(program(HISTORY).case, "never")) == len(HISTORY)


@pytest.mark.parametrize("wrong", [-1, 300, 2**30])
@pytest.mark.parametrize("steps", [HISTORY, [("gather", 7)] * 2], ids=["absorbed", "stacked"])
def test_an_index_out_of_bounds_stays_an_error(steps, wrong):
    for column in (-2, -1):
        result = program(steps, spoil=lambda indices, at=column: indices[6].put(at, wrong))
        assert isinstance(result.expected, BoundsError)
        assert indirect_dmas(result) <= 1


@pytest.mark.parametrize("seed", range(8))
def test_random_orders(seed):
    rng = random.Random(seed)
    kinds = ["gather"] * 9 + ["scatter"] * 4 + ["chase", "write", "read", "skip scatter"]
    heights = rng.choice([[128], [128, 70, 3], [16, 32, 40, 64]])
    steps = [(rng.choice(kinds), rng.choice(heights)) for _ in range(20)]
    result = program(steps, width=rng.choice([1, 2]), reuse=seed % 2)
    assert indirect_dmas(result) < indirect_dmas(Offloaded(result.case, "never"))


@pytest.mark.parametrize("on", ["host", pytest.param("xtensa", marks=pytest.mark.xtensa)])
def test_the_emitted_operators_with_duplicates(on):
    def repeat(indices):
        indices[:40] = indices[0]

    result = program(HISTORY, width=5, columns=(1, 2), dtype=np.int16, spoil=repeat)
    assert absorbed(result) == [len(HISTORY)]
    with built([result], on) as library:
        result.check_results(CompiledCalls(library))


def gather_op(gathers, heights, dtype=DType.int32, width=1):
    def tiles(rows, count):
        shapes = ((DType.int32, (rows, count)), (dtype, (rows, count * width)))
        return [nki.TensorType.of(*each) for each in shapes]

    table, (indices, rows) = nki.TensorType.of(dtype, (11, 512)), tiles(128, gathers)
    order = tuple(number * gathers // len(heights) for number in range(len(heights)))
    ins = [table, indices, *(tiles(max(heights), len(heights)) if heights else ())]
    settings = GatherSettings(11 * 512 // width, width, width, order, heights)
    return irregular.GatherOp.of("gather", ins, [rows, table][: 1 + bool(heights)], settings)


@pytest.mark.xtensa
@pytest.mark.parametrize(
    "idiom",
    [
        gather_op(32, ()),
        gather_op(24, (128,) * 8),
        gather_op(5, (99, 30), DType.uint8, width=4),
        gather_op(9, (64,), width=8),
    ],
    ids=["gathers", "scatters", "ragged bytes", "wide rows"],
)
def test_the_operator_keeps_to_its_meaning_and_its_estimate(idiom):
    ModuleOp([idiom]).verify()
    rng, extent = np.random.default_rng(0), idiom.settings.extent
    ins = [rng.integers(0, 200, tile.shape).astype(tile.dtype.numpy) for tile in idiom.ins]
    operator, cost = fastest_operator(idiom)
    with built_operator(operator, "xtensa") as run:
        for found, expected in zip(run(*ins), meaning(idiom, ins), strict=True):
            np.testing.assert_array_equal(found, expected)
        cycles = run.library.last_cycles
        assert cost.ns * TRN3.timing.gpsimd_ghz == pytest.approx(cycles, rel=0.25)
        for indices in ins[1:3]:
            indices[-1, 0], right = extent, indices[-1, 0]
            with pytest.raises(CheckError, match="an index is out of bounds"):
                run(*ins)
            indices[-1, 0] = right
