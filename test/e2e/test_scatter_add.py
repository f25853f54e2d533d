"""Scatter-adds as calls, against the kernels that they replace."""

import ml_dtypes
import numpy as np
import pytest
from support.kernels.scatter_adds import ASSUME, SampledCase, Spelling, whole_numbers
from support.regions import Offloaded, run

from gpsimd_compiler.sim.interpreter import BoundsError


def scatter_adds(result):
    return [call for call in result.calls if "scatter-add" in call.found]


def raised(case, calls=1, last="select-idioms"):
    """By default the call runs by its meaning, which is faster than interpreting its operator."""
    result = Offloaded(case, last=last).check()
    assert len(scatter_adds(result)) == calls, result.reasons
    return result


@pytest.mark.parametrize(
    "spelling",
    [
        Spelling(),
        Spelling("transpose", "tensor", preloaded=True),
        Spelling("ones", height=48, computed=True),
        Spelling("zeros", computed=True),
        Spelling("shuffle", "tensor", height=64, swapped=True, columns=(1,)),
    ],
    ids=lambda spelling: spelling.across,
)
def test_spellings(spelling):
    inputs = whole_numbers(width=2, table_width=4 if spelling.columns else 2)
    result = raised(spelling.case(*inputs))
    assert not any(op.name == "nki.nc_matmul" for op in result.kernel.walk())
    result.check_printing()


@pytest.mark.parametrize(
    "mistake",
    ["ordering", "rounded targets", "named", "twice", "targets change", "fractional targets"],
)
def test_near_misses_stay(mistake):
    spelling = Spelling("transpose", computed="fractional" in mistake, mistake=mistake)
    raised(spelling.case(*whole_numbers(count=100)), calls=0)


@pytest.mark.parametrize(
    ("spelling", "calls"),
    [
        (Spelling(compare="fused difference"), 1),
        (Spelling(compare="difference", swapped=True), 1),
        (Spelling(compare="difference", mistake="saturated gaps"), 0),
        (Spelling(swapped=True), 1),
        (Spelling(subtracts=(0, 1, 2)), 1),
        (Spelling(subtracts=(2,)), 2),
        (Spelling(subtracts=(0, 1, 2), swapped=True), 0),
    ],
)
def test_differences(spelling, calls):
    raised(spelling.case(*whole_numbers()), calls)


@pytest.mark.parametrize(
    ("mistake", "calls", "products"),
    [
        ("other targets", 1, 3),
        ("late scatter", 1, 3),
        ("table is logged", 2, 0),
        ("totals are logged", 1, 4),
    ],
)
def test_only_the_tiles_that_match_go(mistake, calls, products):
    result = raised(Spelling(height=32, mistake=mistake).case(*whole_numbers(count=128)), calls)
    assert sum(op.name == "nki.nc_matmul" for op in result.kernel.walk()) == products


def test_reasons():
    table, targets, updates = whole_numbers()
    for case, reason in (
        (Spelling(mistake="rows are logged").case(table, targets, updates), "something else"),
        (Spelling().case(table.astype(ml_dtypes.bfloat16), targets, updates), "not float32"),
        (Spelling().case(table, targets, updates, assume=ASSUME[1:]), "in another order"),
        (Spelling().case(table, targets, updates, assume=ASSUME[:1]), "infinite or NaN"),
    ):
        assert any(reason in found for found in raised(case, calls=0).reasons)


def test_two_tables_from_the_same_targets():
    table, targets, updates = whole_numbers()

    def kernel(table, other, targets, updates):
        Spelling().apply(table, targets, updates)
        Spelling("ones", height=100).apply(other, targets, updates)
        return table, other

    inputs = {"table": table, "other": -table - 20, "targets": targets, "updates": updates}
    raised(SampledCase(kernel, inputs, assume=ASSUME), calls=2)


@pytest.mark.parametrize(("rows", "width"), [(700, 1), (1024, 2)])
def test_inputs_unlike_the_sample(rows, width):
    table, targets, updates = whole_numbers(rows, width)
    case = Spelling().case(table, targets, updates)
    original, module = case.module(), raised(case).module

    def results(**changed):
        return [run(each, case.inputs | changed) for each in (original, module)]

    for wrong in (-1, rows, 2**21, 2**31 - 1):
        found = results(targets=np.where(np.arange(300) == 299, wrong, targets).astype(np.int32))
        assert all(isinstance(each, BoundsError) for each in found)

    odd = np.resize(np.array([0x80000000, 0x7F800001, 0xFFC12345, 1], np.uint32), table.shape)
    odd[targets] = 0x80000000
    for changed in (
        {"targets": np.full_like(targets, rows - 1)},
        {"table": odd.view(np.float32), "updates": updates * 0 + 0},
        *({"updates": updates * np.float32(2.0**power)} for power in (-140, -3, 12, 17, 90)),
    ):
        changed.setdefault("table", table * 0 + 0)
        before, after = (each[0].values.view(np.uint32) for each in results(**changed))
        assert np.array_equal(before, after)

    special = updates.copy()
    special[:3, 0] = np.inf, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        np.add.at(expected := table.copy(), targets, special)
    np.testing.assert_array_equal(results(updates=special)[1][0].values, expected)


@pytest.mark.parametrize("width", [1, 3])
def test_skipped_targets(width):
    table, targets, updates = whole_numbers(width=width)
    targets[::7], targets[3::11] = -1, len(table)
    raised(Spelling(skip=True).case(table, targets, updates))


def test_a_long_chain_takes_several_calls_of_one_operator():
    result = raised(Spelling(height=4).case(*whole_numbers(5, 200, 4 * 22)), calls=2)
    assert len({call.callee for call in result.calls}) == 1


@pytest.mark.parametrize("seed", range(4))
def test_random_kernels(seed):
    rng = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[rng.integers(len(choices))]

    across, width = any_of("dma", "transpose", "ones", "shuffle"), any_of(1, 1, 2, 5, 17)
    index = any_of(np.int32, np.uint32, np.int16)
    spelling = Spelling(
        across,
        any_of("scalar", "tensor"),
        height := any_of(32, 50, 128),
        preloaded=any_of(False, True),
        computed=across != "dma" and any_of(False, True),
        swapped=any_of(False, True),
    )
    rows = any_of(1, 129, 5000, 30001 if index is np.int16 else 300_001 // width)
    table, targets, updates = whole_numbers(rows, width, int(rng.integers(height, 400)), seed)
    updates = (updates / any_of(1, 8)).astype(any_of(np.float32, np.float16, ml_dtypes.bfloat16))
    raised(spelling.case(table, targets.astype(index), updates), last=None)
