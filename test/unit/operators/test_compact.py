"""Every operator for `irregular.compact`, against its meaning."""

import numpy as np
import pytest
from support.operators.running import built, meaning

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.compact import CompactOp, CompactSettings
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.operator_cycles import estimate
from gpsimd_compiler.passes.operators import fastest_operator
from gpsimd_compiler.passes.operators.compact import candidates
from gpsimd_compiler.target import TRN3

BOUND = 1000


def compaction(height, width, rate=0.015, bound=0, batch=1, chunks=None):
    chunks = chunks or -(-height * width // (128 * batch)) * batch
    shapes = [(height, width // 4), (height, width), (height, width), (128, 2 * chunks), (1, 1)]
    tiles = [nki.TensorType.of(DType.uint32, shape) for shape in shapes]
    settings = CompactSettings(2**30, bound, batch, round(rate * height * width))
    return CompactOp.of("compact", tiles[:3], tiles[3:], settings)


def lookups(height, width, rate):
    rng = np.random.default_rng(width)
    hits = (rng.random((height, width)) < rate).view(np.uint32)
    return hits, *rng.integers(0, BOUND, (2, height, width), np.uint32)


def test_the_meaning():
    hits, rows = np.zeros((2, 16), np.uint8), np.arange(32, dtype=np.uint32).reshape(2, 16)
    hits[0, 5] = hits[1, 2] = 1
    pairs, batches = meaning(compaction(2, 16), [hits, rows, rows + 100])
    assert pairs[:3].tolist() == [[5, 105], [18, 118], [0, 2**30]] and batches.item() == 1


@pytest.mark.parametrize(
    ("height", "width", "cores"), [(9, 32, 8), (60, 80, 1), (100, 592, 8), (3, 8208, 8)]
)
def test_any_number_of_hits_in_any_number_of_blocks(height, width, cores):
    idiom = compaction(height, width, 1, bound=BOUND, batch=2)
    with built(list(candidates(idiom, TRN3))[cores > 1], "host") as run:
        for rate in (0, 0.1, 1):
            ins = lookups(height, width, rate)
            for found, expected in zip(run(*ins), meaning(idiom, ins), strict=True):
                np.testing.assert_array_equal(found, expected)
        ins = lookups(height, width, 0)
        ins[1][-1, -1] = BOUND
        with pytest.raises(CheckError, match="out of bounds"):
            run(*ins)


def test_more_hits_than_fit_fail_and_stay_inside_the_tile():
    with (
        built(fastest_operator(compaction(16, 16, chunks=1))[0], "host") as run,
        pytest.raises(CheckError, match="out of bounds"),
    ):
        run(*lookups(16, 16, 1))


@pytest.mark.xtensa
@pytest.mark.parametrize(
    ("height", "width", "rate"), [(60, 32, 0.015), (128, 192, 0.015), (128, 384, 0.3)]
)
def test_the_estimate_is_near_the_simulator(height, width, rate):
    idiom, ins = compaction(height, width, rate), lookups(height, width, rate)
    operator, _ = fastest_operator(idiom)
    with built(operator, "xtensa") as run:
        np.testing.assert_array_equal(run(*ins)[0], meaning(idiom, ins)[0])
        cycles = run.library.last_cycles
    estimated = estimate(operator, TRN3).ns * TRN3.timing.gpsimd_ghz
    assert estimated == pytest.approx(cycles, rel=0.25)
