from support.frontend import write

import gpsimd_compiler
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.tracer import TensorSpec, trace
from gpsimd_compiler.passes.analysis.chains import SMALL_LANES, chains
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.target import TRN3

HEAD = """
    def step(tile, count):
        for _ in range(count):
            tile, earlier = nl.ndarray(tile.shape, nl.int32), tile
            nisa.tensor_scalar(tile, earlier, nl.right_shift, 1)
        return tile
    def kernel(x, y):
"""


def ops_of(tmp_path, *body, lanes=1):
    source = write(tmp_path / "k.py", HEAD + "".join(f"        {line}\n" for line in body))
    inputs = dict.fromkeys("xy", TensorSpec(DType.int32, (128, lanes)))
    return list(nki.only_kernel(trace(gpsimd_compiler.load(source).kernel, inputs)).body.ops)


def lengths(ops):
    return [
        (len(chain.ops), chain.runs) for chain in chains(timeline(ops, TRN3.timing), TRN3.timing)
    ]


def test_a_lone_chain_takes_as_long_as_its_kernel(tmp_path):
    ops = ops_of(tmp_path, "nl.store(y, step(nl.load(x), 9))")
    (chain,) = chains(timeline(ops, TRN3.timing), TRN3.timing)
    assert chain.engines == ("DMA", *["Vector"] * 9, "DMA")
    assert abs(chain.ns - timeline(ops, TRN3.timing).ns) < 1


def test_the_longer_branch_keeps_what_two_share(tmp_path):
    ops = ops_of(
        tmp_path, "t = step(nl.load(x), 3)", "nl.store(x, step(t, 5))", "nl.store(y, step(t, 20))"
    )
    assert lengths(ops) == [(25, 1), (6, 1)]


def test_wide_unused_and_independent_instructions_make_no_chain(tmp_path):
    chain = "nl.store(y, step(nl.load(x), 9))"
    assert lengths(ops_of(tmp_path, chain, lanes=SMALL_LANES)) == [(11, 1)]
    assert lengths(ops_of(tmp_path, chain, lanes=SMALL_LANES + 1)) == []
    assert lengths(ops_of(tmp_path, "step(nl.load(x), 9)")) == []
    assert lengths(ops_of(tmp_path, "for _ in range(9): nl.store(y, nl.load(x))")) == []


def test_a_chain_in_a_loop_runs_on_every_trip(tmp_path):
    loop = "nl.fori_loop(0, 7, lambda _: nl.store(y, step(nl.load(x), 4)))"
    assert lengths(ops_of(tmp_path, loop)) == [(6, 7)]
