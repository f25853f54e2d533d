"""A gather by hashed ids keeps only the columns that can reach its table, and the same results."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from support.frontend import nisa, nl
from support.kernels.gathers import by_predicate, cast, like, loaded, located
from support.regions import Case, Offloaded, run, scalar
from xdsl.context import Context

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.passes.compaction.column_ranges import ColumnRanges
from gpsimd_compiler.passes.drop_unread_lanes import cover
from gpsimd_compiler.passes.raise_compactions import RaiseCompactions

PRIMES = np.array([[101, 103, 107, 109, 113, 127]], np.int32)
STARTS = PRIMES.cumsum(axis=1) - PRIMES
COLUMNS, WIDTH, KEYS = PRIMES.size, 4, 1 << 12
CONSTANTS = ("primes", "reciprocals", "offsets")


def pair(left, operator, right):
    nisa.tensor_tensor(result := like(left), left, right, operator)
    return result


@dataclass
class Hashed:
    """`out[t, c] = table[keys[t, c] % primes[c] + offsets[c]]`, or zero outside the table."""

    first_row: int = 90
    table_rows: int = 30
    tokens: int = 40
    heights: tuple = (128, 128)
    """Of the tiles of the hash, and of the gather."""
    returns_ids: bool = False
    corrects: bool = True
    frozen: tuple = CONSTANTS

    def hash(self, keys, *constants):
        repeat = [[0, keys.shape[0]], [1, COLUMNS]]
        key, (prime, reciprocal, offset) = loaded(keys), (loaded(t.ap(repeat)) for t in constants)
        quotient = cast(pair(cast(key, nl.float32), nl.multiply, reciprocal), nl.int32)
        rest = pair(key, nl.subtract, pair(quotient, nl.multiply, prime))
        if self.corrects:
            rest = pair(rest, nl.add, pair(scalar(rest, nl.less, 0), nl.multiply, prime))
        return pair(rest, nl.add, offset)

    def case(self, keys=None):
        def tiles(height):
            tops = range(0, self.tokens, height)
            return [nl.ds(top, min(height, self.tokens - top)) for top in tops]

        def kernel(keys, primes, reciprocals, offsets, table):
            ids = nl.ndarray(keys.shape, nl.int32, nl.shared_hbm)
            out = nl.ndarray((*keys.shape, WIDTH), table.dtype, nl.shared_hbm)
            for here in tiles(self.heights[0]):
                nisa.dma_copy(ids[here, :], self.hash(keys[here, :], primes, reciprocals, offsets))
            for here in tiles(self.heights[1]):
                safe, owned = located(loaded(ids[here, :]), self.table_rows)
                for column in range(COLUMNS):
                    this, rows = nl.ds(column, 1), nl.ndarray((safe.shape[0], WIDTH), table.dtype)
                    by_predicate(rows, table, None, safe[:, this], owned[:, this])
                    nisa.dma_copy(out[here, column, :], rows)
            return (out, ids) if self.returns_ids else out

        rng = np.random.default_rng(self.first_row % 1000)
        drawn = rng.integers(0, KEYS, (self.tokens, COLUMNS))
        inputs = {
            "keys": np.broadcast_to(drawn if keys is None else keys, drawn.shape).astype(np.int32),
            "primes": PRIMES,
            "reciprocals": (1 / PRIMES).astype(np.float32),
            "offsets": (STARTS - self.first_row).astype(np.int32),
            "table": rng.integers(1, 99, (self.table_rows, WIDTH), np.int32),
        }
        return Case(kernel, inputs, self.frozen, {"keys": (0, KEYS - 1)})


class Result(Offloaded):
    """Checked against the original."""

    def __init__(self, case, last="drop-unread-lanes"):
        super().__init__(case, last=last)
        self.check_results().check_legality()
        self.ops = [op for op in self.kernel.walk() if isinstance(op, nki.InstructionOp)]

    @property
    def listed(self):
        """How many lookups of a token are scanned."""
        flags = (op.view("dst") for op in self.ops if op.arguments.get("op0") == "not_equal")
        return sum(view.size for view in flags) / len(self.case.inputs["keys"])

    @property
    def hashed(self):
        return max(op.view("dst").lanes for op in self.ops if op.arguments.get("op") == "subtract")

    @property
    def stores_ids(self):
        stores = (op.view("dst") for op in self.ops if op.instruction == "dma_copy")
        return any(
            view.storage.shape[1:] == (COLUMNS,) for view in stores if not view.buffer.on_chip
        )


@pytest.mark.parametrize(
    ("first_row", "table_rows", "columns"),
    [(110, 30, 1), (90, 30, 2), (101, 103, 1), (100, 104, 2), (101, 104, 2), (100, 105, 3)],
    ids=["inside", "across", "exactly one column", "one row before", "one row after", "both"],
)
def test_only_the_columns_that_reach_the_table_are_left(first_row, table_rows, columns):
    # The least and the greatest remainder of each column, then others.
    keys = np.vstack([PRIMES * 7, PRIMES * 7 - 1, np.arange(38 * COLUMNS).reshape(38, -1) * 17])
    result = Result(Hashed(first_row, table_rows).case(keys))
    assert (result.listed, result.hashed, result.stores_ids) == (columns, columns, False)


@pytest.mark.parametrize("tokens", [64, 130])
def test_every_lookup_that_can_hit_does(tokens):
    result = Result(Hashed(0, 204, tokens).case(), last=None)
    hits = result.expected[0].values.any(axis=2)
    assert hits[:, :2].all() and not hits[:, 2:].any()
    result.check_printing()


def test_the_bound_gives_a_static_schedule():
    def chunks(frozen):
        module = Hashed(tokens=64, frozen=frozen).case().module()
        RaiseCompactions().apply(Context(), module)
        return [op.outs[0].shape[1] // 2 for op in irregular.idioms(module) if len(op.outs) == 1]

    assert chunks(CONSTANTS) == [1] and chunks(()) == [3]


def test_a_table_that_no_column_reaches():
    result = Result(Hashed(first_row=5000).case(), last=None)
    assert any(isinstance(op, gpsimd.CallOp) for op in result.kernel.walk())
    assert not result.expected[0].values.any()


@pytest.mark.parametrize("thawed", CONSTANTS)
def test_nothing_is_dropped_without_each_constant(thawed):
    result = Result(Hashed(frozen=tuple(set(CONSTANTS) - {thawed})).case())
    assert (result.listed, result.hashed) == (COLUMNS, COLUMNS)


def test_a_missing_correction_reaches_into_the_column_before():
    result = Result(Hashed(171, 33, corrects=False).case(PRIMES * 7 - 1))
    assert result.expected[0].values[:, 2].all() and result.listed >= 2


def test_ids_that_are_returned_are_all_computed():
    result = Result(Hashed(returns_ids=True).case())
    assert (result.listed, result.hashed, result.stores_ids) == (2, COLUMNS, True)


@pytest.mark.parametrize("heights", [(16, 40), (40, 16)])
def test_other_tiles_for_the_gather_keep_the_round_trip(heights):
    result = Result(Hashed(heights=heights).case())
    assert (result.listed, result.hashed, result.stores_ids) == (2, COLUMNS, True)


def test_the_ranges_are_exactly_those_of_all_keys():
    def kernel(keys, primes, reciprocals, offsets, table):
        ids = nl.ndarray(keys.shape, nl.int32, nl.shared_hbm)
        for top in range(0, KEYS, 128):
            here = nl.ds(top, 128)
            nisa.dma_copy(ids[here, :], hashed.hash(keys[here, :], primes, reciprocals, offsets))
        loaded(ids[64:192, 1:])
        return ids

    hashed = Hashed(tokens=KEYS)
    case = hashed.case(np.arange(KEYS)[:, None])
    case.function = kernel
    ids = run(module := case.module(), case.inputs)[0].values[:, 1:]
    *_, load, _ = ColumnRanges(nki.only_kernel(module)).facts
    assert [one.signed for one in load.result] == list(zip(ids.min(0), ids.max(0), strict=True))


def test_a_cover_has_each_lane_that_is_read_once_and_stays_inside():
    for lanes in range(1, 11):
        for read in (set(each) for n in range(lanes) for each in combinations(range(lanes), n + 1)):
            first, pattern = cover(read, lanes)
            kept = pattern_offsets(pattern, first).tolist()
            assert read <= set(kept) <= set(range(lanes)) and kept == sorted(set(kept))
    assert cover({7, 31, 32}, 48) == (7, ((24, 2), (1, 2)))
