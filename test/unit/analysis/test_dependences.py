"""The dependence analysis against an oracle that follows every byte."""

from collections import defaultdict
from itertools import product

import pytest
from fuzz.kernels import RandomKernel
from support.frontend import nisa, nl, spec, tile, traced

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.dependences import NOBODY, SEVERAL, Step, dependences


def bytes_of(view):
    if view.index is not None:
        view = nki.View.whole(view.tensor)
    placement = getattr(view.tensor.owner, "placement", None)
    for steps in product(*(range(count) for _, count in view.pattern)):
        element = view.offset + sum(
            n * step for n, (step, _) in zip(steps, view.pattern, strict=True)
        )
        for byte in range(element * view.dtype.size, (element + 1) * view.dtype.size):
            if placement is None:
                yield view.tensor, byte
            else:
                partition, offset = divmod(byte, view.storage.partition_bytes)
                yield view.buffer, placement[0] + partition, placement[1] + offset


def touched(op):
    """The bytes that a step reads and writes. A write that may not happen is also a read."""
    read, written = set(), set()
    for inner in (inner for inner in op.walk() if isinstance(inner, nki.ArgumentsOp)):
        for access in inner.accesses():
            places = set(bytes_of(access.target))
            if nki.Effect.WRITE in access.effect:
                written |= places
            if nki.Effect.READ in access.effect or access.target.index or op.regions:
                read |= places
    return read, written


def oracle(ops):
    writer, readers, last_loop = {}, defaultdict(set), set()
    for step, op in enumerate(ops):
        read, written = touched(op)
        sources = {writer[place] for place in read if place in writer}
        if op.regions:
            sources, last_loop = sources | last_loop, {step}
        yield (
            sources,
            {writer[place] for place in written if place in writer},
            {reader for place in written for reader in readers[place]},
        )
        for place in read:
            readers[place].add(step)
        for place in written:
            writer[place], readers[place] = step, set()


def edges_of(kernel):
    return dependences([Step.of(op) for op in kernel.body.ops])


def small_kernels():
    kernels = (RandomKernel(seed) for seed in range(400))
    return [k for k in kernels if k.rows * k.lanes <= (200 if k.places else 24)]


def test_random_kernels_have_exactly_the_oracles_edges():
    kernels = small_kernels()
    assert any(k.places for k in kernels)
    for feature in ("fori_loop", "vector_offset", "private_hbm", "[-1, "):
        assert any(feature in k.source() for k in kernels)
    for random in kernels:
        kernel = nki.only_kernel(random.case().module())
        found = [
            (e.after_writes, e.overwrites_writes, e.overwrites_reads) for e in edges_of(kernel)
        ]
        assert found == list(oracle(kernel.body.ops)), random.source()


def last_read(function):
    """What the last instruction before the return finds in `src`, with steps counted from 0."""
    kernel = traced(function)
    ops = [op for op in kernel.body.ops if isinstance(op, nki.InstructionOp)]
    return dependences([Step.of(op) for op in ops])[-1].read("src")


def test_each_lane_has_its_own_writer():
    def kernel():
        t = tile(64, 5)
        nisa.memset(t[:, 0:4], 0)
        nisa.memset(t[:, 1:2], 1)
        nisa.memset(t[0:32, 2:3], 2)
        nisa.memset(t.view(nl.int8)[:, 13:14], 3)
        nisa.tensor_copy(tile(64, 5), t)

    assert last_read(kernel).lane_writers == [0, 1, SEVERAL, SEVERAL, NOBODY]


@pytest.mark.parametrize(("address", "writers"), [(16, {NOBODY}), (12, {0, NOBODY}), (0, {0})])
def test_placed_tiles_share_bytes(address, writers):
    def kernel():
        first = nl.ndarray((4, 4), nl.int32, nl.sbuf, address=(0, 0))
        second = nl.ndarray((4, 4), nl.int32, nl.sbuf, address=(0, address))
        nisa.memset(first, 0)
        nisa.tensor_copy(tile(4, 4), second)

    assert last_read(kernel).writers == writers


def test_a_huge_tensor_in_hbm_is_tracked_exactly():
    def kernel(x):
        t = tile(4, 4)
        nisa.dma_copy(x[0:4, 0:4], t)
        nisa.dma_copy(t, x[0:4, 4:8])
        nisa.dma_copy(t, x[3:7, 3:7])

    edges = edges_of(traced(kernel, x=spec(1 << 20, 256)))
    assert [edge.after_writes for edge in edges[2:4]] == [set(), {1}]


def test_a_barrier_orders_all_that_the_other_core_can_see():
    def kernel(x, y):
        a, b, c, named = tile(4, 4), tile(4, 4), tile(4, 4), tile(4, 4, buffer="shared_hbm")
        nisa.dma_copy(x, a)
        nisa.core_barrier(named, (0, 1))
        nisa.dma_copy(b, y)
        nisa.memset(c, 0)

    edges = edges_of(traced(kernel, x=spec(4, 4), y=spec(4, 4)))
    assert [edge.predecessors for edge in edges[5:8]] == [{4}, {5}, set()]
