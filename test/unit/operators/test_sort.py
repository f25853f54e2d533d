"""The radix sort against its definition, and the definition's order of ties."""

import numpy as np
import pytest
from support.operators.running import built, meaning

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.sort import MOST_KEYS, WORKSPACE, SortOp, SortSettings
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.operator_cycles import estimate
from gpsimd_compiler.passes.operators import fastest_operator
from gpsimd_compiler.passes.operators.sort_digits import expecting
from gpsimd_compiler.target import TRN3

EVERYTHING = ("values", "places", "claims", "remaining")
LARGEST = np.finfo(np.float32).max


def sort_op(shape, settings):
    keys = nki.TensorType.of(DType.float32, shape)
    return SortOp.of("sort", [keys], settings.result_types(*shape), settings)


def awkward_keys(shape):
    rng = np.random.default_rng(shape)
    for keys in (
        rng.integers(64, size=shape),
        rng.integers(-5, 6, shape),
        rng.integers(3000, size=shape),
        rng.normal(size=shape),
        np.zeros(shape),
        np.full(shape, -2.5),
        np.arange(np.prod(shape)).reshape(shape),
        rng.choice([0.0, -0.0], shape),
        rng.choice([0.0, -0.0, 1.0, -1.0], shape),
        rng.choice([0.0, -0.0, 1e-45, -1e-45, LARGEST, -LARGEST, np.inf, -np.inf], shape),
        rng.choice([1.0, 1 + 2**-23], shape) * rng.choice([1.0, 2.0**40], (shape[0], 1)),
    ):
        yield keys.astype(np.float32)
    yield rng.integers(2**32, size=shape, dtype=np.uint32).view(np.float32)


def check(run, op, keys):
    for name, found, wanted in zip(
        op.settings.results, run(keys), meaning(op, [keys]), strict=True
    ):
        assert name in WORKSPACE or np.array_equal(found, wanted), name


def test_sixteen_equal_keys():
    op = sort_op((1, 16), SortSettings(("places", "claims"), 16))
    places, claims = meaning(op, [np.array([[0.0, -0.0] * 8], np.float32)])
    assert places[0].tolist() == [*range(16)]
    assert claims[0].tolist() == [*range(7, -1, -1), *range(15, 7, -1)]


@pytest.mark.parametrize(
    ("shape", "results", "count"),
    [
        ((11, 43), EVERYTHING, 24),
        ((1, 4200), ("values", "claims"), 4200),
        ((2, 139), (*EVERYTHING, *WORKSPACE), 40),
        ((1, 64), ("places", *WORKSPACE), 64),
        ((3, 136), ("places", "claims", *WORKSPACE), 136),
        ((1, 8195), ("values", *WORKSPACE), 8192),
        ((1, MOST_KEYS), ("claims", *WORKSPACE), MOST_KEYS),
    ],
)
def test_awkward_keys(shape, results, count):
    op = sort_op(shape, SortSettings(results, count, struck=count - 8, replacement=0xFF800000))
    op.verify()
    with built(fastest_operator(op)[0], "host") as run:
        for keys in awkward_keys(shape):
            check(run, op, keys)


@pytest.mark.xtensa
@pytest.mark.parametrize(("shape", "workspace"), [((1, 1024), WORKSPACE), ((8, 1024), ())])
def test_the_estimate_is_near_the_simulator(shape, workspace):
    settings = SortSettings(("claims", *workspace), shape[1])
    with built(fastest_operator(sort_op(shape, settings))[0], "xtensa") as run:
        for keys in list(awkward_keys(shape))[0:4:3]:
            op = sort_op(shape, expecting(settings, keys))
            check(run, op, keys)
            cycles = estimate(fastest_operator(op)[0], TRN3).ns * TRN3.timing.gpsimd_ghz
            assert run.library.last_cycles == pytest.approx(cycles, rel=0.25)
