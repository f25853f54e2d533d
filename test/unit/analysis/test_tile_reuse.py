"""The model holds no more tiles at once than SBUF and PSUM have room for."""

import random
from collections import defaultdict
from itertools import accumulate

import numpy as np
import pytest
from support.frontend import nisa, nl

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.module_target import set_target
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.instruction_costs import Engine
from gpsimd_compiler.passes.analysis.liveness import allocated_bytes, peak_sbuf_bytes
from gpsimd_compiler.passes.analysis.tile_reuse import reuse_waits
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.target import TRN3

BIG = 12 * 1024
"""Lanes of a tile, of which five do not quite fit SBUF."""


def tile(lanes=1, buffer=None, **placed):
    return nl.ndarray((128, lanes), nl.float32, buffer=buffer or nl.sbuf, **placed)


def traced(body, sbuf_bytes=TRN3.limits.sbuf_bytes):
    def kernel(x):
        body(x)

    module = trace(kernel, {"x": np.zeros((128, BIG), np.float32)})
    set_target(module, TRN3.with_numbers("other", {"limits.sbuf_bytes": sbuf_bytes}))
    return [op for op in nki.only_kernel(module).body.ops if isinstance(op, nki.ArgumentsOp)]


def modelled(*arguments):
    return timeline(traced(*arguments), TRN3.timing, keep_unused=True)


def most_held(line, buffer=nki.Buffer.sbuf):
    """A tile is held from its first slot's start until its last lets go of its engine."""
    slots = defaultdict(list)
    for slot in line.slots:
        for tensor in slot.op.operands:
            if isinstance(tensor.type, nki.TensorType) and tensor.type.buffer is buffer:
                slots[tensor].append(slot)
    changes = []
    for tensor, own in slots.items():
        size = allocated_bytes(tensor.type)
        changes += [(min(s.start for s in own), size), (max(s.released for s in own), -size)]
    return max(accumulate(change for _, change in sorted(changes)))


def streaming(blocks, links=20):
    """A chain of small dependent loads, whose result every big block needs."""

    def body(x):
        nisa.memset(index := nl.ndarray((128, 1), nl.int32), 0)
        for _ in range(links):
            row = x.ap([[BIG, 128], [1, 1]], vector_offset=index, dtype=nl.int32)
            nisa.dma_copy(index := nl.ndarray((128, 1), nl.int32), row)
        nisa.tensor_copy(factor := tile(), index)
        for _ in range(blocks):
            nisa.dma_copy(block := tile(BIG), x)
            nisa.tensor_scalar(block, block, nl.multiply, factor)

    return body


def loads_ahead(line):
    first_use = min(s.start for s in line.slots if s.op.instruction == "tensor_scalar")
    transfers = (s for s in line.slots if s.engine is Engine.dma and s.start < first_use)
    return sum(slot.op.view("dst").lanes == BIG for slot in transfers)


@pytest.mark.parametrize(("sbuf_bytes", "ahead"), [(245_752, 4), (100_000, 2)])
def test_loads_run_ahead_as_far_as_the_target_has_room(sbuf_bytes, ahead):
    assert loads_ahead(modelled(streaming(12), sbuf_bytes)) == ahead


def test_a_kernel_that_overfills_sbuf_gets_only_what_it_needs():
    assert loads_ahead(modelled(streaming(12), 1000)) == 1


def test_small_loads_do_not_wait_for_all_later_big_ones():
    def chain_end(blocks):
        slots = modelled(streaming(blocks)).slots
        return next(slot.end for slot in slots if slot.op.instruction == "tensor_copy")

    assert chain_end(4) == chain_end(40)


def test_matrix_products_wait_for_a_bank():
    def body(_):
        operand = nl.ndarray((128, 512), nl.bfloat16)
        for _ in range(30):
            nisa.nc_matmul(product := tile(512, nl.psum), operand[:, :128], operand)
            nisa.reciprocal(tile(512), product)

    assert most_held(modelled(body), nki.Buffer.psum) == TRN3.limits.psum_bytes


def waits_of(body):
    ops = traced(body)
    steps = [Step.of(op) for op in ops]
    return reuse_waits(ops, dict(enumerate(steps)), dependences(steps), TRN3.limits)


def test_tiles_that_fit_side_by_side_or_are_placed_add_no_wait():
    assert not waits_of(streaming(4))
    assert not waits_of(lambda x: [nisa.dma_copy(tile(BIG, address=(0, 0)), x) for _ in range(9)])


def test_the_tiles_of_a_loop_make_no_room_outside_it():
    def body(x):
        nl.fori_loop(0, 2, lambda _: [nisa.memset(tile(BIG), 0) for _ in range(12)] and None)
        streaming(12)(x)

    waits = waits_of(body)
    assert sum(step >= 0 for step in waits) == 2 * 8


def test_waits_between_tiles_with_many_users_are_few():
    def body(_):
        for whole in (tile(3 * BIG), tile(3 * BIG)):
            for column in range(100):
                nisa.memset(whole[:, column : column + 1], 0)

    assert sum(map(len, waits_of(body).values())) == 200


@pytest.mark.parametrize("seed", range(10))
def test_random_kernels_finish_within_their_room(seed):
    def body(x):
        chance, tiles = random.Random(seed), []
        for _ in range(60):
            new = tile(lanes := chance.choice([8, 64, 512, 2048]))
            if not tiles or chance.random() < 0.4:
                nisa.dma_copy(new, x[:, :lanes])
            else:
                for column in range(chance.randint(1, 5)):
                    engine = chance.choice([nisa.engine.vector, nisa.engine.scalar])
                    source = chance.choice(tiles[-6:])[:, :1]
                    nisa.tensor_copy(new[:, column : column + 1], source, engine=engine)
            tiles.append(new)
            if chance.random() < 0.03:
                nl.fori_loop(0, 2, lambda _: None)

    ops = traced(body, limit := 20_000)
    line = timeline(ops, TRN3.timing, keep_unused=True)
    assert {slot.op for slot in line.slots} == set(ops[:-1]), "all but the return"
    assert most_held(line) <= max(limit, peak_sbuf_bytes(ops))
