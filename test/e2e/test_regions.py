"""Regions of every shape become calls that give the original's bits."""

import numpy as np
import pytest
from support.frontend import EXAMPLES, SMALL_SIZES, nisa, nl, tile
from support.regions import Case, Offloaded, built, check_sizes, integers, scalar, stored, tiled
from xdsl.context import Context

import gpsimd_nki as gp
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.driver.operator_calls import CompiledCalls
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.passes.pipeline import deciding_passes, rewriting_passes
from gpsimd_compiler.sim.interpreter import BoundsError


def mix(t, top=0):
    mixed = scalar(t, nl.right_shift, 7)
    nisa.tensor_tensor(mixed, mixed, t, nl.multiply)
    return scalar(mixed, nl.bitwise_xor, 0x5BD1E995)


def on_host(result):
    with built([result], "host") as library:
        result.check_results(CompiledCalls(library))


@pytest.mark.parametrize("tiles", [(128, 128, 128), (128, 128, 5), (7,)])
def test_the_same_region_of_every_tile_is_one_call(tiles):
    result = Offloaded(tiled(mix, integers(sum(tiles), 6))).check()
    assert result.tiles == [tiles]
    result.check_printing()


def test_tiles_merge_though_the_loop_reuses_its_buffers():
    def kernel(x):
        out, t = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), tile(128, 6)
        for top in range(0, 384, 128):
            nisa.dma_copy(t, x[top : top + 128])
            nisa.tensor_tensor(t, t, t, nl.multiply)
            nisa.tensor_scalar(t, t, nl.bitwise_xor, 99)
            nisa.dma_copy(out[top : top + 128], t)
        return out

    assert Offloaded(Case(kernel, {"x": integers(384, 6)})).check().tiles == [(128,) * 3]


def test_tiles_merge_after_a_shared_preamble():
    def kernel(x, key):
        out, mixed = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), mix(nl.load(key))
        for top in range(0, 384, 128):
            t = nl.load(x[top : top + 128])
            nisa.tensor_tensor(t, t, mixed, nl.add)
            nisa.dma_copy(out[top : top + 128], t)
        return out

    result = Offloaded(Case(kernel, {"x": integers(384, 6), "key": integers(128, 6)})).check()
    assert sorted(result.tiles) == [(128,), (128,) * 3]


def test_tiles_that_depend_on_each_other_stay_apart():
    def kernel(x):
        for top in range(0, 24, 8):
            nisa.dma_copy(x[top + 8 : top + 16], mix(nl.load(x[top : top + 8])))
        return x

    assert Offloaded(Case(kernel, {"x": integers(32, 6)})).check().tiles == [(8,)] * 3


@pytest.mark.parametrize("operator", ["add", "subtract", "bitwise_xor"])
@pytest.mark.parametrize("lanes", [6, 5000])
def test_tiles_that_differ_in_an_offset_merge(operator, lanes):
    def body(t, top):
        return mix(scalar(t, getattr(nl, operator), 5 - top))

    case = tiled(body, integers(20, lanes, most=999), height=8, ranges={"x": (0, 999)})
    result = Offloaded(case).check()
    assert result.tiles == [(8, 8, 4)]
    assert "gp::f32" not in print_operators(result.module)


@pytest.mark.parametrize(
    ("operator", "constants"),
    [("multiply", (3, 5)), ("multiply", (0.0, -0.0)), ("add", (0.0, -0.0)), ("add", (1, 1.5))],
)
def test_tiles_that_differ_in_another_constant_stay_apart(operator, constants):
    def body(t, top):
        return scalar(scalar(t, nl.multiply, -1, "float32"), getattr(nl, operator), constants[top])

    assert Offloaded(tiled(body, integers(2, 9, most=2), height=1)).check().tiles == [(1,), (1,)]


def gather(table, index):
    rows = tile(index.shape[0], table.shape[1])
    pattern = [[table.shape[1], index.shape[0]], [1, table.shape[1]]]
    nisa.dma_copy(rows, table.ap(pattern, vector_offset=index))
    return rows


@pytest.mark.parametrize("wrong", [None, 99, 116])
def test_padding_never_fails_a_bounds_check_that_real_rows_can(wrong):
    def kernel(x, table):
        halves = (nl.load(x[0:8]), nl.load(x[8:11]))
        return tuple(stored(gather(table, scalar(t, nl.subtract, 100))) for t in halves)

    x = 100 + integers(11, 1, most=15)
    x[-1] = wrong or x[-1]
    result = Offloaded(Case(kernel, {"x": x, "table": integers(16, 3)}, ["table"])).check()
    assert result.tiles == [(8,), (3,)]
    assert isinstance(result.expected, BoundsError) == (wrong is not None)


def test_more_than_eight_inputs_and_outputs_of_mixed_sizes_share_tiles():
    dtypes = ["int32", "uint32", "int16", "uint16", "int8", "uint8"] * 2

    def kernel(x):
        total, results = tile(5, 3), []
        nisa.memset(total, 1)
        for number, dtype in enumerate(dtypes):
            part = nl.load(x[:, 3 * number : 3 * number + 3], getattr(nl, dtype))
            nisa.tensor_tensor(total, total, part, nl.subtract, engine=nisa.engine.vector)
            results.append(scalar(total, nl.multiply, -0.3, dtype))
        return tuple(map(stored, results))

    result = Offloaded(Case(kernel, {"x": integers(5, 36, most=400) - 200})).check()
    ((offer,), (call,)) = result.offers, result.calls
    assert (len(offer.region.inputs), len(offer.region.outputs)) == (12, 12)
    assert [t.dtype.size for t in call.ins] == [t.dtype.size for t in call.outs] == [4, 2, 1]
    on_host(result)


@pytest.mark.parametrize("shape", [(128, 8192), (1, 4096), (3, 4099)])
def test_a_wide_region_is_cut_into_chunks(shape):
    result = Offloaded(tiled(mix, integers(*shape))).check()
    assert len(result.calls) == 1
    assert result.calls[0].ins[0].lanes >= shape[1]


@pytest.mark.xtensa
@pytest.mark.parametrize(("rows", "lanes"), [(512, 3), (1024, 60), (16, 3800)])
def test_full_blocks_with_many_live_values_fit_the_real_stack_and_their_estimate(rows, lanes):
    def body(t, top):
        terms = [scalar(t, nl.bitwise_xor, 77777 * n) for n in range(1, 30)]
        for operator in (nl.multiply, nl.add):
            for term in terms:
                nisa.tensor_tensor(t, t, term, operator)
        return scalar(t, nl.multiply, 0.3)

    result = Offloaded(tiled(body, integers(rows, lanes)))
    with built([result], "xtensa") as library:
        result.check_results(CompiledCalls(library))
    check_sizes(result, library)


def test_a_wide_region_may_have_much_narrower_values_too():
    def kernel(x):
        t, key = nl.load(x), scalar(nl.load(x[:, :1]), nl.right_shift, 3)
        return (
            stored(scalar(t, nl.bitwise_xor, key)),
            stored(key),
            stored(scalar(nl.load(x[:, :257]), nl.bitwise_and, key)),
        )

    assert len(Offloaded(Case(kernel, {"x": integers(2, 16000)})).check().calls) == 1


def test_a_merge_that_would_overfill_sbuf_is_split():
    result = Offloaded(tiled(mix, integers(8, 6000), height=1)).check()
    assert result.tiles == [(1,) * 4] * 2


def test_a_merge_that_would_overfill_psum_is_split():
    def body(t, top):
        nisa.tensor_copy(kept := tile(1, 6, dtype="float32", buffer="psum"), t)
        nisa.tensor_copy(t, kept)
        nisa.tensor_tensor(t, mix(t), kept, nl.add)
        return t

    assert Offloaded(tiled(body, integers(16, 6), height=1)).check().tiles == [(1,) * 8] * 2


def test_a_small_result_does_not_keep_a_large_call_tile_in_sbuf():
    def kernel(x):
        key = scalar(nl.load(x[:, :1]), nl.right_shift, 3)
        wide = stored(scalar(nl.load(x), nl.bitwise_xor, key))
        nisa.memset(large := tile(1, 56000), 7)
        return wide, stored(large), stored(key)

    assert len(Offloaded(Case(kernel, {"x": integers(1, 8192)})).check().calls) == 1


@pytest.mark.parametrize(("most", "is_soft"), [(2**22, False), (2**25, True)])
def test_soft_float_is_used_only_where_rounding_may_happen(most, is_soft):
    def body(t, top):
        return scalar(scalar(t, nl.multiply, 3), nl.add, 1)

    x = most - integers(8, 16, most=99)
    result = Offloaded(tiled(body, x, ranges={"x": (0, most)})).check()
    assert ("gp::f32" in print_operators(result.module)) == is_soft
    assert (result.expected[0].values != 3 * x + 1).any() == is_soft
    on_host(result)


def test_every_input_is_read_again_after_the_call():
    def kernel(x, y):
        t = nl.load(x)
        nisa.tensor_tensor(t, t, nl.load(y), nl.add)
        return stored(t)

    case = Case(kernel, {"x": integers(8, 4), "y": integers(8, 4).astype(np.int8)})
    result = Offloaded(case).check()
    ops, (call,) = list(result.kernel.body.ops), result.calls
    later = [op for op in ops[ops.index(call) + 1 :] if isinstance(op, nki.InstructionOp)]
    read = {a.target.tensor for op in later for a in op.accesses() if a.effect is nki.Effect.READ}
    assert len(call.ins) == 2
    assert {view.tensor for view in call.ins} <= read


def test_a_tile_that_may_be_partly_unwritten_is_not_given_to_a_call():
    def kernel(x, index):
        rows = tile(8, 4)
        source = x.ap([[4, 8], [1, 4]], vector_offset=nl.load(index))
        nisa.dma_copy(rows, source, oob_mode=nisa.oob_mode.skip)
        return stored(mix(rows))

    index = np.int32([[0], [1], [99], [3], [4], [99], [6], [7]])
    assert Offloaded(Case(kernel, {"x": integers(8, 4), "index": index})).check().calls


def test_a_predicate_may_be_a_different_constant_in_each_lane():
    def kernel(x, mask):
        t, predicate = nl.load(x), nl.load(mask.ap([[0, 8], [1, 4]]))
        nisa.tensor_copy_predicated(t, mix(t), predicate)
        return stored(t)

    inputs = {"x": integers(8, 4), "mask": np.uint8([[0, 9, 1, 0]])}
    assert Offloaded(Case(kernel, inputs, ["mask"])).check().calls


def test_a_comparison_with_a_fixed_answer_compiles():
    def body(t, top):
        masked = scalar(t, nl.bitwise_and, 6)
        nisa.tensor_tensor(t, masked, masked, nl.less)
        nisa.tensor_tensor(t, t, scalar(scalar(masked, nl.bitwise_or, 8), nl.equal, 9), nl.add)
        return t

    on_host(Offloaded(tiled(body, integers(8, 4))))


@pytest.mark.parametrize("offload", ["always", "auto"])
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_example(name, offload):
    file = load_kernel_file(EXAMPLES / f"{name}.py")
    inputs = file.inputs(1, SMALL_SIZES.get(name, {}))
    result = Offloaded(Case(file.kernel, inputs, file.frozen, file.ranges, file.assume), offload)
    result.check()
    if name in ("paged_lookup", "gla_chunk") and offload == "auto":
        assert not result.calls
        assert result.reasons
    if name == "ngram_hash":
        assert result.calls


def test_generated_names_avoid_tables_and_hand_written_operators():
    def kernel(x, test_regions):
        rows = gather(test_regions, scalar(nl.load(x), nl.bitwise_and, 15))
        gp.call("region0", ins=[rows], outs=[result := tile(8, 3)])
        return stored(result)

    inputs = {"x": integers(8, 1), "test_regions": integers(16, 3)}
    module = Case(kernel, inputs, ["test_regions"]).module()
    for each in (*deciding_passes("always"), *rewriting_passes("always")):
        each.apply(Context(), module)
        module.verify()
    callees = [op.callee for op in module.walk() if isinstance(op, gpsimd.CallOp)]
    assert callees == ["test_regions_1", "region0"]
