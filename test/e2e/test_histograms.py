"""Counts of keys become a histogram however they are spelled, and only if they are counts."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support.frontend import nisa, nl
from support.kernels import histograms as spell
from support.kernels.histograms import counting, even_bins, keys_around, pair, reduced, scalar, tile
from support.regions import Case, Offloaded, run, stored

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.frontend.kernel_file import load_kernel_file

BINS = even_bins(4, 4)
KEYS = keys_around(BINS, (12, 4))


def histograms(case):
    """The settings of the calls that replace its counts, once the result is known to be equal."""
    result = Offloaded(case, last="select-idioms").check()
    settings = {op.symbol: op.settings for op in irregular.idioms(result.module)}
    return [settings[call.callee] for call in result.calls], result


def only_histogram(case):
    (settings,), result = histograms(case)
    assert all(each.defined.all() for each in result.expected.values())
    left = {op.name for op in result.kernel.body.ops}
    assert not left & {"nki.tensor_partition_reduce", "nki.nc_matmul", "nki.nc_transpose"}
    return settings


def names(functions):
    return pytest.mark.parametrize("step", functions, ids=lambda function: function.__name__)


@names([*spell.ANY_BINS, spell.shifted, spell.divided, spell.subtracted])
def test_spellings_of_a_bin(step):
    settings = only_histogram(counting(KEYS, BINS, inside=step))
    assert (settings.bins, settings.group, settings.sums) == (4, 4, True)


@names(spell.ROWS)
def test_spellings_of_a_row(step):
    settings = only_histogram(counting(KEYS, BINS, row=step))
    assert settings.group == (1 if step.__name__.startswith("each") else 4)


@names(spell.ENDINGS)
def test_spellings_of_the_sums(step):
    settings = only_histogram(counting(KEYS, BINS, total=spell.times_ones, ending=step))
    assert settings.sums == (step is not spell.counts_only)


@pytest.mark.parametrize("seed", range(24))
def test_random_kernels(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    dtype = pick(np.int32, np.int32, np.uint32, np.int16, np.uint16, np.int8, np.uint8)
    first, reach = pick(0, 5, -20 if np.iinfo(dtype).min else 1), pick(6, 20, 9000)
    widths = rng.integers(1, reach if np.iinfo(dtype).bits > 16 else 12, 5)
    edges = (first + np.cumsum([0, *pick(widths, [widths[0]] * 5)])).tolist()
    bins = [(edges[n], edges[n + 1]) for n in pick(range(5), rng.permutation(5)[:4])]
    x = keys_around(bins, (pick(2, 7, 32, 70), pick(1, 3, 8, 20)), dtype, seed)
    steps = (pick(*each) for each in (spell.ANY_BINS, spell.ROWS, spell.TOTALS, spell.ENDINGS))
    case = counting(x, bins, *steps, pick(1.0, 0.25, 7170.0, 0.1), height=pick(32, 128))
    assert only_histogram(case).bins == len(bins)


@pytest.mark.parametrize("sizes", [{}, {"tokens": 1}, {"top_k": 1}, {"top_k": 3, "experts": 28}])
def test_the_example_in_its_worst_cases(sizes):
    example = load_kernel_file(Path(__file__).parents[2] / "examples/dispatch_counts.py")
    inputs = example.make_inputs(np.random.default_rng(0), ranks=4, **sizes)
    case = Case(example.kernel, inputs)
    (settings,), result = histograms(case)
    assert settings.sums and settings.shares == 1
    result.check_printing()
    original = case.module()
    for key in (0, -1, inputs["experts"] - 1, inputs["experts"], 2**31 - 1, -(2**31)):
        inputs["routing"] = np.full_like(inputs["routing"], key)
        result.expected = run(original, inputs)
        result.check_results()


def test_several_tiles_share_the_cores():
    settings = only_histogram(counting(keys_around(BINS, (300, 8)), BINS))
    assert settings.shares == 8 and settings.sums


@pytest.mark.parametrize(
    "prepare",
    [
        lambda keys: scalar(keys, nl.bitwise_and, 31, dtype=nl.int32),
        lambda keys: pair(keys, nl.add, keys, nl.int32),
        lambda keys: keys[:, 1:4],
        lambda keys: keys[:, 0:4:2],
        lambda keys: keys[32:40],
        lambda keys: spell.copied(keys, nl.bfloat16),
    ],
)
def test_keys_that_are_computed_or_part_of_a_tile(prepare):
    only_histogram(counting(keys_around(BINS, (40, 4)), BINS, prepare=prepare))


def test_rows_that_are_padded_with_zeros():
    def total(column):
        nisa.tensor_copy((padded := tile(32, 1, value=0.0))[:12], column)
        return spell.transposed(padded)

    only_histogram(counting(KEYS, BINS, total=total))


def test_keys_that_a_dma_converts():
    def prepare(keys):
        nisa.dma_copy(floats := tile(*keys.shape), stored(keys))
        return floats

    only_histogram(counting(KEYS[:, :3].copy(), BINS, prepare=prepare))


@pytest.mark.parametrize("as_column", [False, True])
def test_totals_that_are_rounded_on_their_way_out_of_psum(as_column):
    def share(totals):
        return scalar(totals, nl.multiply, 0.1, nl.add, 1.0, nl.bfloat16)

    only_histogram(spell.one_hot(keys_around(even_bins(8, 1), (32, 1)), 8, share, as_column))


def test_totals_in_psum_that_a_product_adds_to_stay():
    def add_more(totals):
        nisa.iota(more := tile(4, 8), [[1, 8]])
        nisa.nc_matmul(totals, tile(4, 1, value=0.3), more, accumulate=True)
        return spell.copied(totals)

    assert not histograms(spell.one_hot(keys_around(BINS, (16, 1)), 8, add_more))[0]


FLOAT_BINS = [(-np.inf, -0.3), (-0.3, 0.0), (0.0, 0.1), (0.25, np.inf)]


@names([spell.each_key, spell.by_maximum])
def test_float_keys_are_counted_by_their_bits(step):
    keys = spell.floats_around(FLOAT_BINS, (40, 4))
    assert only_histogram(counting(keys, FLOAT_BINS, row=step)).bins == 4


def test_a_nan_is_in_the_bin_of_keys_that_are_not_less():
    def inside(keys, low, high):
        less = scalar(keys, nl.less, 0.1)
        return scalar(less, nl.equal, 0.0) if low else less

    keys = spell.floats_around(FLOAT_BINS, (40, 4))
    only_histogram(counting(keys, [(0, 1), (1, 2)], inside, ending=spell.counts_only))


def test_float_keys_that_change_between_bins_are_other_keys():
    def inside(keys, low, high):
        if low == 0:
            nisa.tensor_scalar(keys, keys, nl.multiply, -1.0)
        return spell.compared(keys, low, high)

    found, _ = histograms(counting(spell.floats_around(FLOAT_BINS, (40, 4)), FLOAT_BINS, inside))
    assert [settings.bins for settings in found] == [2, 2]


def test_bins_without_an_end():
    bins = [(-(2**40), -3), (-3, 1), (1, 2**30), (2**30, 2**40)]
    assert only_histogram(counting(keys_around(bins, (9, 4)), bins)).slots == (0, 1, 2, 3)


def test_nested_bins_of_single_keys_are_prefix_sums():
    case = counting(KEYS, [(0, 3), (0, 4), (0, 9)], row=spell.each_key, ending=spell.counts_only)
    assert only_histogram(case).sums


def test_keys_compared_with_a_row_of_bins_at_once():
    def kernel(x):
        keys, hit = spell.copied(nl.load(x)), tile(12, 16, value=0.0)
        nisa.iota(bins := tile(12, 16), [[1, 16]])
        for n in range(4):
            nisa.tensor_tensor(hit, hit, scalar(bins, nl.equal, keys[:, n : n + 1]), nl.maximum)
        nisa.nc_matmul(counts := tile(16, 1, buffer=nl.psum), hit, tile(12, 1, value=1.0))
        return stored(spell.copied(counts))

    assert only_histogram(Case(kernel, {"x": KEYS})).bins == 16


@pytest.mark.parametrize("scale", [0.1, 2.0**22 + 1, -2.0])
def test_a_scan_that_may_round_is_left_to_built_ins(scale):
    (settings,), result = histograms(counting(KEYS, BINS, scale=scale))
    assert not settings.sums
    assert any(op.name == "nki.tensor_tensor_scan" for op in result.kernel.body.ops)


def leaks_one_far_key(keys, low, high):
    return pair(
        spell.compared(keys, low, high), nl.add, scalar(keys, nl.equal, 7654321, nl.multiply, 0.5)
    )


def overflows(keys, low, high):
    depth = pair(
        scalar(keys, nl.multiply, 1e30, nl.abs), nl.multiply, spell.compared(keys, low, high)
    )
    return scalar(depth, nl.greater, 0.0)


def signed_zeros(keys, low, high):
    return pair(
        spell.compared(keys, low, high), nl.multiply, scalar(keys, nl.greater, -9, nl.subtract, 0.5)
    )


def weighted(keys, low, high):
    return pair(spell.compared(keys, low, high), nl.multiply, scalar(keys, nl.abs, None))


@pytest.mark.parametrize("row", [spell.each_key, spell.by_maximum])
@pytest.mark.parametrize(
    "inside",
    [partial(spell.fenced, gain=0.3), leaks_one_far_key, overflows, signed_zeros, weighted],
)
def test_what_is_not_zero_or_one_constant_for_every_key(inside, row):
    bins = even_bins(4, 4, first=1)
    assert not histograms(counting(keys_around(bins, (12, 4)), bins, inside, row))[0]


@pytest.mark.parametrize(
    "row",
    [
        lambda flags: reduced(flags, nl.minimum),
        lambda flags: scalar(reduced(flags, nl.add), nl.minimum, 2.0),
        lambda flags: scalar(reduced(flags, nl.add), nl.equal, 1.0),
        lambda flags: scalar(reduced(flags, nl.maximum), nl.equal, 0.0),
        lambda flags: reduced(flags, nl.logical_xor),
    ],
)
def test_rows_that_do_not_ask_for_any_key(row):
    assert not histograms(counting(KEYS, BINS, row=row))[0]


def test_the_greatest_key_in_a_bin_is_not_any_key():
    def inside(keys, low, high):
        return spell.compared(reduced(keys, nl.maximum), low, high)

    assert not histograms(counting(KEYS, BINS, inside))[0]


def test_overlapping_bins_are_declined():
    found, result = histograms(counting(KEYS, [(0, 5), (3, 8), (6, 12)]))
    assert not found and result.reasons == ["its bins overlap"]


def test_keys_that_change_between_bins_are_other_keys():
    def inside(keys, low, high):
        if low == 8:
            nisa.tensor_scalar(keys, keys, nl.bitwise_xor, 9)
        return spell.compared(keys, low, high)

    found, _ = histograms(counting(KEYS, BINS, inside))
    assert [settings.bins for settings in found] == [2, 2]


def test_steps_that_something_else_reads_stay():
    def kernel(x):
        keys, sizes, flags = nl.load(x), tile(1, 4), []
        for n, (low, high) in enumerate(BINS):
            flags.append(spell.by_maximum(spell.compared(keys, low, high)))
            nisa.tensor_copy(sizes[:, n : n + 1], spell.across_partitions(flags[-1]))
        nisa.memset(keys, 1)
        before = stored(sizes)
        nisa.tensor_scalar(sizes, sizes, nl.add, 0.5)
        return before, stored(sizes), stored(flags[1]), stored(keys)

    only_histogram(Case(kernel, {"x": KEYS}))


def test_stores_do_not_join_across_a_read_of_the_first():
    def ending(sizes):
        both, starts = nl.ndarray((2, 4), nl.float32, nl.shared_hbm), spell.exclusive(sizes)[1]
        nisa.dma_copy(both[0:1], sizes)
        first = nl.load(both[0:1])
        nisa.dma_copy(both[1:2], starts)
        return [first, nl.load(both)]

    only_histogram(counting(KEYS, BINS, ending=ending))


def test_a_scan_in_integers():
    def ending(sizes):
        sizes, ends = spell.copied(sizes, nl.int32), tile(1, 4, nl.int32)
        nisa.tensor_tensor_scan(ends, tile(1, 4, value=0.0), sizes, 0.0, nl.add, nl.add)
        return [pair(ends, nl.subtract, sizes, nl.int32)]

    assert only_histogram(counting(KEYS, BINS, ending=ending)).sums


def test_several_tokens_in_a_row_and_sums_in_psum():
    def kernel(x):
        keys, ones, sums = nl.load(x), tile(12, 1, value=1.0), tile(1, 4, buffer=nl.psum)
        for n, (low, high) in enumerate(BINS):
            flags = spell.compared(keys, low, high).reshape((12, 2, 2))
            nisa.tensor_reduce(found := tile(12, 2), nl.maximum, flags, axis=(2,))
            for token in range(2):
                nisa.nc_matmul(sums[:, n : n + 1], ones, found[:, token : token + 1])
        return stored(spell.copied(sums))

    assert only_histogram(Case(kernel, {"x": KEYS})).group == 2


def test_counts_that_a_run_time_loop_reads_and_changes():
    def ending(sizes):
        nisa.register_move(trips := nisa.register_alloc(), 3)
        for _ in nl.dynamic_range(trips):
            nisa.tensor_tensor(sizes, sizes, sizes, nl.add)
        return [sizes]

    only_histogram(counting(KEYS, BINS, ending=ending))


def test_an_accumulator_that_a_later_instruction_goes_on_with():
    def ending(sizes):
        total, zeros = tile(12, 1), tile(12, 4, value=0.0)
        go_on = nisa.reduce_cmd.reduce
        nisa.tensor_scalar_reduce(zeros, zeros, nl.add, 0.0, nl.add, total, reduce_cmd=go_on)
        return [sizes, total]

    only_histogram(counting(KEYS, BINS, row=spell.each_key_fused, ending=ending))


def test_random_formulas_on_every_key():
    """Whatever is taken for a bin must give the same counts, on keys from all over their type."""
    rng, raised = np.random.default_rng(1), 0
    keys = np.repeat(np.arange(-128, 128, dtype=np.int8), rng.integers(1, 9, 256))
    x = rng.permutation(keys)[:1000].reshape(125, 8)
    binary = [nl.add, nl.subtract, nl.multiply, nl.maximum, nl.minimum, nl.less, nl.not_equal]
    numbers, dtypes = [-3.0, -0.0, 0.3, 1.0, 2.5, 40.0, 3e37], [nl.float32, nl.float16, nl.uint8]

    def pick(choices):
        return choices[rng.integers(len(choices))]

    for _ in range(40):
        plan = [(pick(binary), pick([None, *numbers]), pick(dtypes)) for _ in range(3)]
        last, row = pick([nl.greater, nl.equal, nl.minimum]), pick(spell.ROWS[:5])

        def inside(keys, low, high, plan=plan, last=last):
            value = first = scalar(keys, nl.subtract, low + 20.0)
            for op, number, dtype in plan:
                step = (
                    partial(pair, b=first) if number is None else partial(scalar, operand0=number)
                )
                value = step(value, op, dtype=dtype)
            return pair(scalar(value, last, 1.0), nl.multiply, spell.compared(keys, low, high))

        case = counting(x, [(-128, 0), (0, 128)], inside, row, ending=spell.counts_only)
        raised += bool(histograms(case)[0])
    assert 4 <= raised < 40
