"""The operators for `irregular.histogram` against its meaning, and their estimates."""

import numpy as np
import pytest
from support.operators.running import built, meaning

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.irregular.histogram import HistogramSettings
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.operator_cycles import estimate
from gpsimd_compiler.passes.operators.code import DoesNotFit
from gpsimd_compiler.passes.operators.histogram import candidates
from gpsimd_compiler.target import TRN3


def histogram(shape, edges, slots=None, group=1, shares=1, packed=False, dtype=DType.int32):
    slots = slots or (-1, *range(len(edges) - 1), -1)
    settings = HistogramSettings(tuple(edges), slots, group, True, shares, packed)
    results = nki.TensorType.of(DType.int32, (1, shares * settings.width))
    op = irregular.HistogramOp.of("count", [nki.TensorType.of(dtype, shape)], [results], settings)
    op.verify()
    return op


CASES = {
    "bytes as bins": histogram((32, 2), range(1, 66), group=8, packed=True),
    "bytes by table": histogram((9, 5), (1, 3, 255), (2, -1, 0, 1), 20, packed=True),
    "shift": histogram((128, 300), range(-64, 65, 8), shares=8),
    "division": histogram((9, 18), range(5, 40000, 3001), group=18, shares=8),
    "table with ends": histogram((31, 6), (-7, -1, 2, 14), (3, 0, -1, 1, 2), 3),
    "search": histogram((32, 8), (1 - 2**31, -5, 0, 1, 70001, 2**31 - 1), group=8),
    "unsigned": histogram((16, 8), (4, 2**31 + 4), (1, 0, 2), 2, dtype=DType.uint32),
}


def test_the_meaning():
    keys = np.array([[0, 3, 4, -1], [9, 9, 8, 2], [4, 5, 12, 2**31 - 1]], np.int32)
    op = histogram(keys.shape, (0, 4, 8, 12), (-1, 2, 0, 1, -1), group=2, shares=2)
    assert meaning(op, [keys])[0].tolist() == [[1, 2, 2, 0, 1, 3, 5, 1, 0, 0, 0, 1, 1, 1]]


@pytest.mark.parametrize("on", ["host", pytest.param("xtensa", marks=pytest.mark.xtensa)])
@pytest.mark.parametrize("name", CASES)
def test_an_operator(name, on):
    op = CASES[name]
    (operator,), limits = candidates(op, TRN3), op.key_type.limits
    near = np.clip([e + step for e in op.settings.edges for step in (-1, 0)] + [*limits], *limits)
    shape = (op.ins[0].shape[0], op.ins[0].partition_bytes // op.key_type.size)
    samples = [np.full(shape, key) for key in (*limits, op.settings.edges[0])]
    with built(operator, on) as run:
        for keys in (*samples, np.random.default_rng(0).choice(near, shape)):
            words = keys.astype(op.key_type.numpy).view(np.uint32)
            np.testing.assert_array_equal(run(words), meaning(op, [words]))
        if on == "xtensa":
            cycles = estimate(operator, TRN3).ns * TRN3.timing.gpsimd_ghz
            assert cycles == pytest.approx(run.library.last_cycles, rel=0.25)


def test_a_row_that_is_too_long_names_its_limit():
    with pytest.raises(DoesNotFit, match="5000 keys in a row are more than the 4096"):
        list(candidates(histogram((2, 5000), (0, 1, 2)), TRN3))
