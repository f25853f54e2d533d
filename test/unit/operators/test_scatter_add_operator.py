"""The scatter-add operator against its meaning, and that against exact sums."""

import math

import numpy as np
import pytest
from support.operators.running import built, meaning
from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects.irregular.scatter_add import (
    ScatterAddOp,
    ScatterAddSettings,
    ScatterLayout,
)
from gpsimd_compiler.passes.operators import fastest_operator
from gpsimd_compiler.passes.operators.scatter_add import candidates
from gpsimd_compiler.target import TRN3


def idiom(rows, width, columns, packed=False, padding=0, **expected):
    layout = ScatterLayout(rows, width, columns)
    settings = ScatterAddSettings(rows, width, padding, True, packed, **expected)
    op = ScatterAddOp.of("sums", [*layout.ins.values()], [*layout.outs.values()], settings)
    ModuleOp([op]).verify()
    return op


def inputs(op, targets, updates, exact):
    layout = op.layout
    targets = targets.astype(np.int32).reshape(128, -1)
    steps = np.random.default_rng(1).integers(-9, 9, (128, layout.columns * layout.width)) * 2
    if op.settings.packed:
        keys = np.where(targets < layout.rows, targets, layout.padded_rows)
        steps = keys.astype(np.int64) << layout.packed_bits | steps % (1 << layout.packed_bits)
    flags = np.ones((128, 1), np.float32)
    flags[77] = exact
    return [targets, updates.reshape(128, -1), steps.astype(np.uint32), flags]


def awkward_floats(rng, count):
    """Arrays that round, cancel, overflow and underflow when summed."""
    bits = rng.integers(0, 2**32, count, dtype=np.uint32)
    edges = [0, -0.0, 1, -1, 2**-24, 1e-45, -1e-45, 1e-38, 3e38, -3e38, np.inf, -np.inf, np.nan]
    return [
        bits.view(np.float32),
        (bits & 0x81FFFFFF).view(np.float32),
        (bits & 0x83000003 | 0x04000000).view(np.float32),
        rng.normal(size=count).astype(np.float32),
        rng.choice(np.array(edges, np.float32), count),
    ]


@pytest.mark.parametrize(
    ("on", "rows", "width", "columns", "packed"),
    [
        ("host", 40, 1, 1, False),
        ("host", 900, 11, 30, False),
        pytest.param("xtensa", 300_001, 1, 3, True, marks=pytest.mark.xtensa),
    ],
)
def test_it_computes_its_meaning(on, rows, width, columns, packed):
    op, rng, count = idiom(rows, width, columns, packed), np.random.default_rng(0), 128 * columns
    spread, same = rng.choice(rng.integers(0, rows, count // 3), count), np.full(count, rows - 1)
    floats = awkward_floats(rng, count * width)
    cases = [(targets, floats[3], exact) for targets in (spread, same) for exact in (0, 1)]
    with built(fastest_operator(op)[0], on) as run:
        for case in [*cases, *((spread, updates, 0) for updates in floats)]:
            ins = inputs(op, *case)
            for found, expected in zip(run(*ins), meaning(op, ins), strict=True):
                np.testing.assert_array_equal(found, expected)
        for exact in (0, 1):
            with pytest.raises(CheckError, match="bounds"):
                run(*inputs(op, np.append(spread[1:], rows), floats[3], exact))


def test_a_long_float_sum_is_within_a_rounding_of_the_exact_one():
    op = idiom(5, 1, 128)
    updates = np.random.default_rng(0).random(128 * 128, np.float32) ** 8
    total = -meaning(op, inputs(op, np.zeros(128 * 128), updates, 0))[0].view(np.float32)[0, 0]
    assert abs(float(total) - math.fsum(updates.tolist())) <= np.spacing(total)


@pytest.mark.parametrize(
    ("columns", "padding", "meetings"),
    [(1, 0, set()), (1, 5, set()), (2, 0, {"gpsimd.barrier"}), (2, 5, {"gpsimd.scan"})],
)
def test_the_cores_meet_no_more_than_they_must(columns, padding, meetings):
    op = idiom(40, 1, columns, padding=padding)
    operator = fastest_operator(op)[0]
    assert {each.name for each in operator.walk()} & {"gpsimd.barrier", "gpsimd.scan"} == meetings
    targets, updates = np.arange(128 * columns) % 40, np.ones(128 * columns, np.float32)
    targets[:padding] = 40
    with built(operator, "interpreter") as run:
        ins = inputs(op, targets, updates, 1)
        np.testing.assert_array_equal(run(*ins)[0], meaning(op, ins)[0])
        targets[100] = 40
        with pytest.raises(CheckError, match="bounds"):
            run(*inputs(op, targets, updates, 1))


@pytest.mark.parametrize(("rows", "width", "columns"), [(270_001, 1, 333), (50_003, 3, 77)])
def test_runs_sorted_in_halves_and_sums_cleared_either_way(rows, width, columns):
    op, rng, count = (
        idiom(rows, width, columns, width == 1),
        np.random.default_rng(0),
        128 * columns,
    )
    _, in_halves = candidates(op, TRN3)
    everywhere, updates = rng.integers(0, rows, count), np.ones(count * width, np.float32)
    # Most groups get a few updates, which are undone. One gets many batches, and is filled.
    crowded = np.where(rng.random(count) < 0.02, everywhere, rng.integers(0, 9, count))
    with built(in_halves, "host") as run:
        for targets, exact in ((everywhere, 1), (crowded, 1), (crowded, 0)):
            ins = inputs(op, targets, updates, exact)
            for found, expected in zip(run(*ins), meaning(op, ins), strict=True):
                np.testing.assert_array_equal(found, expected)


@pytest.mark.xtensa
@pytest.mark.parametrize(("width", "exact"), [(1, True), (1, False), (4, True)])
def test_the_estimate_is_near_the_simulator(width, exact):
    rng, count, rows = np.random.default_rng(0), 8192, 65536 // width
    share = rows // 8
    targets = np.arange(count) * 8 // count * share + rng.zipf(1.2, count).clip(max=share) - 1
    own = targets[targets < share]
    expected = {"expected_updates": len(own), "expected_rows": len(np.unique(own))}
    op = idiom(rows, width, count // 128, width == 1, expected_exact=exact, **expected)
    operator, cost = fastest_operator(op)
    with built(operator, "xtensa") as run:
        run(*inputs(op, targets, rng.normal(size=count * width).astype(np.float32), exact))
        assert 0.75 < cost.ns * TRN3.timing.gpsimd_ghz / run.library.last_cycles < 1.25
