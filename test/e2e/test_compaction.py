"""Masked gathers become lists of hits, with the results of the original kernel."""

from pathlib import Path

import numpy as np
import pytest
from support.frontend import nisa, nl
from support.kernels import gathers
from support.kernels.gathers import (
    EXACT,
    PRODUCTS,
    TABLE_ROWS,
    Compacted,
    Gather,
    cast,
    fetch,
    filled,
    inputs_for,
    like,
    loaded,
    located,
    spread,
)
from support.regions import run

import gpsimd_compiler
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.passes.compaction.rewrite import FOUND
from gpsimd_compiler.sim.interpreter import BoundsError

EXAMPLES = Path(__file__).parents[2] / "examples"
ZERO = ("masked-is-zero",)


def indirect_dmas(result):
    ops = (op for op in result.kernel.walk() if nki.is_instruction(op, "dma_copy"))
    return sum(op.view("src").index is not None for op in ops)


@pytest.mark.parametrize("spelling", PRODUCTS + EXACT)
def test_spellings(spelling):
    gather = Gather(spelling, is_wide=len(spelling.__name__) % 2 == 0, height=32)
    result = Compacted(gather.kernel, inputs_for(), assume=ZERO).check()
    assert len(result.calls) == 1 and indirect_dmas(result) <= 2
    assert result.premises == ({"--assume masked-is-zero"} if spelling in PRODUCTS else set())


@pytest.mark.parametrize("seed", range(13))
def test_random_gathers(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    dtype = pick("bfloat16", "float16", "float32", "int8", "int32", "uint16")
    other = pick(None, None, nl.float32, nl.bfloat16) if "float" in dtype else pick(None, nl.int8)
    gather = Gather(pick(*PRODUCTS, *EXACT), other, pick(0, 1), pick(60, 128), pick(0, 0, 3))
    inputs = inputs_for(pick(1, 7, 130, 200), pick(1, 3), pick(1, 6), dtype, pick(0, 0.3, 1), seed)
    result = Compacted(gather.kernel, inputs, assume=ZERO).check()
    assert len(result.calls) == 1
    result.check_printing()


def test_one_product_for_all_columns_by_a_mask_that_may_be_unspecified():
    def kernel(ids, table):
        out = nl.ndarray((*ids.shape, table.shape[1]), table.dtype, nl.shared_hbm)
        raw, wide = loaded(ids), like(out)
        safe, _ = located(raw, TABLE_ROWS)
        nisa.tensor_tensor(mask := like(raw), raw, filled(like(raw), 2**24 + 1), nl.less)
        for column in range(ids.shape[1]):
            nisa.dma_copy(wide[:, column, :], table.vector_select(0, safe[:, column : column + 1]))
        factor = cast(mask, nl.bfloat16).expand_dim(2).broadcast(2, table.shape[1])
        nisa.tensor_tensor(wide, wide, factor, nl.multiply)
        nisa.dma_copy(out, wide)
        return out

    inputs = inputs_for()
    assert Compacted(kernel, inputs, assume=ZERO).check().calls
    inputs["ids"][0, 0] = 2**24
    assert Compacted(kernel, inputs, assume=ZERO).check().calls


def test_a_loop_chosen_for_few_hits_holds_any_number():
    result = Compacted(Gather().kernel, inputs_for(200, 12, rate=0.01))
    assert len(result.loops) == 1
    for rate in (0, 0.5, 1):
        result.check_on(inputs_for(200, 12, rate=rate))
    result.check_on(inputs_for(200, 12) | {"ids": np.full((200, 12), 7, np.int32)})


def test_many_hits_are_moved_in_larger_batches():
    result = Compacted(Gather().kernel, inputs_for(256, 17, 2, rate=0.9)).check()
    assert irregular.idioms(result.module)[0].settings.batch > 1


def test_ranges_that_rule_out_most_columns_give_a_static_schedule():
    def kernel(ids, table):
        local, steps = loaded(ids), like(ids)
        nisa.iota(steps, [[TABLE_ROWS, ids.shape[1]]], offset=-3 * TABLE_ROWS)
        nisa.tensor_tensor(local, local, steps, nl.add)
        out = nl.ndarray((*ids.shape, table.shape[1]), table.dtype, nl.shared_hbm)
        for column in range(ids.shape[1]):
            rows = filled(nl.ndarray((ids.shape[0], table.shape[1]), table.dtype, nl.sbuf))
            fetch(table, local[:, column : column + 1], rows, oob_mode=nisa.oob_mode.skip)
            nisa.dma_copy(out[:, column, :], rows)
        return out

    bounds = {"ids": (0, TABLE_ROWS - 1)}
    result = Compacted(kernel, inputs_for(100, 40, rate=1), ranges=bounds).check()
    assert not result.loops and indirect_dmas(result) == 1
    assert result.premises == {f"--range ids=0:{TABLE_ROWS - 1}"}


@pytest.mark.parametrize("bad", [-1, TABLE_ROWS])
def test_an_index_out_of_bounds_stays_an_error_even_on_a_miss(bad):
    inputs = inputs_for(rate=1)
    result = Compacted(Gather(gathers.unclamped).kernel, inputs).check()
    inputs["ids"][3, 2] = bad
    assert result.calls and isinstance(run(result.module, inputs), BoundsError)


def test_a_product_of_floats_names_its_assumption_and_one_of_integers_needs_none():
    result = Compacted(Gather(gathers.by_scalar).kernel, inputs_for())
    assert not result.calls and result.declined[0].flag.data == "--assume masked-is-zero"
    result = Compacted(Gather(gathers.by_scalar).kernel, inputs_for(dtype="int16")).check()
    assert result.calls and not result.premises


def weighted(dst, table, raw, safe, owned):
    nisa.tensor_scalar(weight := like(owned), owned, nl.multiply, 0.5)
    gathers.by_scalar(dst, table, raw, safe, weight)


def biased(dst, table, raw, safe, owned):
    nisa.activation(dst, nl.copy, fetch(table, safe), bias=owned, scale=owned)


def over_ones(dst, table, raw, safe, owned):
    fetch(table, raw, filled(dst, 1.0), oob_mode=nisa.oob_mode.skip)


def over_negative_zeros(dst, table, raw, safe, owned):
    keep = spread(cast(owned, nl.uint8), table.shape[1])
    nisa.tensor_copy_predicated(filled(dst, -0.0), fetch(table, safe), keep)


def masked_by_element(dst, table, raw, safe, owned):
    nisa.iota(keep := like(dst, nl.uint8), [[1, table.shape[1]]])
    nisa.tensor_copy_predicated(filled(dst), fetch(table, safe), keep)


def partly_overwritten(dst, table, raw, safe, owned):
    gathers.by_predicate(dst, table, raw, safe, owned)
    filled(dst[:5, 2:3], 1.0)


def also_kept(dst, table, raw, safe, owned):
    gathers.by_predicate(dst, table, raw, safe, owned)
    nisa.tensor_scalar(doubled := like(dst), dst, nl.add, 2.0)
    nisa.dma_copy(nl.ndarray(dst.shape, dst.dtype, nl.shared_hbm), doubled)


@pytest.mark.parametrize(
    ("spelling", "reason"),
    [
        (weighted, "not proven to be 0 or 1"),
        (also_kept, "also read the gathered tiles"),
        (biased, None),
        (over_ones, None),
        (over_negative_zeros, None),
        (masked_by_element, None),
        (partly_overwritten, None),
    ],
)
def test_near_misses(spelling, reason):
    result = Compacted(Gather(spelling).kernel, inputs_for(columns=2), assume=ZERO)
    assert not result.calls
    assert [reason in found for found in result.reasons] == [True] * (reason is not None)


@pytest.mark.parametrize(("scale", "calls"), [(0.3, 1), (-2.0, 0), (1e39, 0)])
def test_a_constant_factor_must_leave_a_miss_at_zero(scale, calls):
    def scaled(dst, table, raw, safe, owned):
        gathers.by_predicate(rows := like(dst, nl.float32), table, raw, safe, owned)
        nisa.tensor_scalar(narrow := like(dst, nl.bfloat16), rows, nl.multiply, scale)
        nisa.tensor_scalar(dst, narrow, nl.multiply, 7.0, op1=nl.multiply, operand1=0.1)

    result = Compacted(Gather(scaled, nl.float16).kernel, inputs_for(dtype="int8")).check()
    assert len(result.calls) == calls and not result.premises


@pytest.mark.parametrize("spelling", [gathers.by_scalar, gathers.unclamped])
def test_a_full_tile_of_which_only_the_first_rows_are_stored(spelling):
    def kernel(ids, table):
        out = nl.ndarray((25, table.shape[1]), table.dtype, nl.shared_hbm)
        rows, raw = nl.ndarray((ids.shape[0], table.shape[1]), table.dtype, nl.sbuf), loaded(ids)
        spelling(rows, table, raw, *located(raw, TABLE_ROWS))
        nisa.dma_copy(out, rows[:25])
        return out

    result = Compacted(kernel, inputs_for(columns=1, rate=1), assume=ZERO).check()
    if spelling is gathers.unclamped:
        assert not result.calls and "fetched but not stored" in result.reasons[0]
    else:
        assert result.check_on(inputs_for(columns=1, rate=0.5)).calls


def test_a_mask_that_is_an_argument_names_the_range_that_it_needs():
    def kernel(ids, table, keep):
        out = nl.ndarray((ids.shape[0], table.shape[1]), table.dtype, nl.shared_hbm)
        gathers.by_scalar(
            rows := like(out), table, None, loaded(ids), cast(loaded(keep), nl.float32)
        )
        nisa.dma_copy(out, rows)
        return out

    inputs = inputs_for(columns=1, rate=1)
    inputs["keep"] = inputs["ids"] % 2
    assert Compacted(kernel, inputs, assume=ZERO).declined[0].flag.data == "--range keep=0:1"
    assert Compacted(kernel, inputs, assume=ZERO, ranges={"keep": (0, 1)}).check().calls


def test_rows_that_are_their_own_predicate_stay():
    def own(dst, table, raw, safe, owned):
        nisa.tensor_copy_predicated(filled(dst), rows := fetch(table, safe), rows)

    assert not Compacted(Gather(own).kernel, inputs_for(width=1, dtype="uint16")).check().calls


def test_a_lossy_round_trip_is_kept():
    def narrowed(dst, table, raw, safe, owned):
        nisa.tensor_scalar(dst, cast(fetch(table, safe), nl.bfloat16), nl.multiply, owned)

    inputs = inputs_for(dtype="float32")
    assert Compacted(Gather(narrowed).kernel, inputs, assume=ZERO).check().calls


def test_one_tile_reused_for_every_index_and_mask():
    def kernel(ids, table):
        tokens, columns = ids.shape
        out = nl.ndarray((columns, tokens, table.shape[1]), table.dtype, nl.shared_hbm)
        safe, owned = like(ids), like(ids, nl.float32)
        rows = nl.ndarray(out.shape[1:], table.dtype, nl.sbuf)
        for column in range(columns):
            found = located(loaded(ids[:, column : column + 1]), TABLE_ROWS)
            for tile, value in zip((safe, owned), found, strict=True):
                nisa.tensor_copy(filled(tile)[:, column : column + 1], value)
            this = nl.ds(column, 1)
            gathers.by_clearing(rows, table, None, safe[:, this], owned[:, this])
            nisa.dma_copy(out[columns - 1 - column], rows)
        return out

    assert len(Compacted(kernel, inputs_for()).check().calls) == 1


@pytest.mark.parametrize("between", ["read", "overwrite", "change the table"])
def test_other_accesses_keep_their_order(between):
    def kernel(ids, table):
        out = nl.ndarray((80, 40), table.dtype, nl.shared_hbm)
        seen = nl.ndarray((40, 40), table.dtype, nl.shared_hbm)
        Gather().into(out[:40], ids[:40], table)
        if between == "read":
            nisa.dma_copy(seen, out[:40])
        else:
            changed = out[:40] if between == "overwrite" else table
            nisa.dma_copy(changed[:20, :4], filled(like(changed[:20, :4]), 3.0))
        Gather().into(out[40:], ids[40:], table)
        return out, seen

    assert len(Compacted(kernel, inputs_for(80)).check().calls) == 2


def test_two_gathers_and_dense_work_after_them():
    def kernel(ids, table, other_ids, other):
        first, second = Gather()(ids, table), Gather(gathers.by_skipping)(other_ids, other)
        product = nl.ndarray((96, 96), nl.float32, nl.psum)
        nisa.nc_matmul(product, loaded(first), loaded(second))
        out = nl.ndarray(product.shape, nl.float32, nl.shared_hbm)
        nisa.dma_copy(out, cast(product, nl.float32))
        return out

    one, two = (inputs_for(128, 24, 4, rate=0.02, seed=seed) for seed in (0, 1))
    for inputs in (one, two):
        inputs["table"][~np.isfinite(inputs["table"])] = 1
    result = Compacted(kernel, one | {"other_ids": two["ids"], "other": two["table"]}, "auto")
    order = [type(op) for op in result.check().kernel.body.ops if op in result.calls + result.loops]
    assert order == [gpsimd.CallOp] * 2 + [nki.ForiLoopOp] * 2


def test_a_loop_of_the_kernel_does_not_pass_a_later_call():
    def kernel(ids, table, other_ids, other):
        first = Gather()(ids, table)
        count = filled(nl.ndarray((1, 1), nl.int32))
        nl.fori_loop(0, 3, lambda _: nisa.tensor_scalar(count, count, nl.add, 1))
        nisa.dma_copy(counted := nl.ndarray((1, 1), nl.int32, nl.shared_hbm), count)
        return first, counted, Gather(gathers.by_skipping)(other_ids, other)

    one, two = (inputs_for(200, 24, 4, rate=0.02, seed=seed) for seed in (0, 1))
    result = Compacted(kernel, one | {"other_ids": two["ids"], "other": two["table"]}, "auto")
    order = [type(op) for op in result.check().kernel.body.ops if op in result.calls + result.loops]
    assert order == [gpsimd.CallOp] * 2 + [nki.ForiLoopOp] * 3


def test_the_first_of_many_weights_are_loaded_before_a_new_loop():
    """All of them would not fit, and none would leave the work after the loop waiting."""

    def kernel(ids, table, weights):
        total = cast(loaded(Gather()(ids, table))[:, :1], nl.float32)
        for block in range(weights.shape[0]):
            tile = loaded(weights[block])
            nisa.tensor_tensor(total, total, tile[:, :1], nl.add)
        nisa.dma_copy(out := nl.ndarray(total.shape, nl.float32, nl.shared_hbm), total)
        return out

    inputs = inputs_for(128, 24, 4, rate=0.02) | {"weights": np.ones((12, 128, 6000), np.float32)}
    result = Compacted(kernel, inputs).check()
    ops, weights = list(result.kernel.body.ops), result.kernel.tensors["weights"]
    assert sum(weights in op.operands for op in ops[: ops.index(*result.loops)]) == 2


def test_gathers_of_one_line_need_not_have_as_many_variants():
    def kernel(ids, table):
        return [Gather(is_wide=True)(part, table) for part in (ids[:, :2], ids[:5, :1])]

    assert len(Compacted(kernel, inputs_for(128, rate=1)).check().calls) == 2


def test_a_gather_fed_by_the_hash():
    hashing = gpsimd_compiler.load(EXAMPLES / "ngram_hash.py")
    gathering = gpsimd_compiler.load(EXAMPLES / "table_gather.py")

    def kernel(
        tokens, positions, table_starts, block_table, history, token_map,
        products, primes, offsets, reciprocals, pad_id, shard, shard_start,
    ):  # fmt: skip
        window = (tokens, positions, table_starts, block_table, history, token_map)
        ids, _ = hashing.kernel(*window, products, primes, offsets, reciprocals, pad_id)
        return gathering.kernel(ids, shard, shard_start)

    inputs = hashing.inputs(0, {"context": 64, "vocabulary": 500, "compressed": 400})
    inputs |= gathering.inputs(0, {"tokens": 1, "shard_rows": 1_000_000, "width": 1})
    del inputs["row_ids"]
    promises = {"frozen": hashing.frozen, "ranges": hashing.ranges, "assume": ZERO}
    result = Compacted(kernel, inputs, "auto", None, **promises).check_results()
    assert [call.found for call in result.calls][-1] == FOUND and len(result.calls) > 1
    assert result.expected[0].values.astype(np.float32).any()


@pytest.mark.parametrize("on", ["host", pytest.param("xtensa", marks=pytest.mark.xtensa)])
def test_the_example(on):
    file, sizes = gpsimd_compiler.load(EXAMPLES / "table_gather.py"), {"tokens": 60, "width": 16}
    result = gpsimd_compiler.compile(file, sizes=sizes, verify=False)
    assert len(result.sites) == 1 and "exscan" not in result.cpp and "barrier" not in result.cpp
    (expected,) = file.expected(file.inputs(0, sizes))
    assert gpsimd_compiler.simulate(result, on=on).outputs[0].tobytes() == expected.tobytes()
