"""The model against the per-instruction figures and micro-benchmarks that it was fitted on."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support.frontend import nisa, nl

import gpsimd_nki as gp
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.passes.analysis.instruction_costs import Engine
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.target import TRN2, TRN3


def tile(rows=60, lanes=1, dtype=None, buffer=None):
    return nl.ndarray((rows, lanes), dtype or nl.int32, buffer=buffer or nl.sbuf)


def modelled(body, timing=TRN3.timing, trips=None, keep_unused=True):
    def kernel(x):
        body(x)

    traced = nki.only_kernel(trace(kernel, {"x": np.zeros((128, 4096), np.int32)}))
    for loop in traced.body.ops:
        if isinstance(loop, nki.LoopOp) and trips is not None:
            loop.trips = trips
    return timeline(list(traced.body.ops), timing, keep_unused=keep_unused)


def starts(line, engine):
    return [slot.start for slot in line.slots if slot.engine is engine]


def pitches(line, engine):
    return [later - earlier for earlier, later in pairwise(starts(line, engine))]


def shifts(count, dependent, lanes=1):
    def body(_):
        source = tile(lanes=lanes)
        for _ in range(count):
            result = source if dependent else tile(lanes=lanes)
            nisa.tensor_scalar(result, source, nl.right_shift, 1)

    return body


def test_dependent_instructions_wait_and_independent_ones_run_together():
    assert pitches(modelled(shifts(3, True)), Engine.vector) == pytest.approx([222] * 2, abs=1)
    assert pitches(modelled(shifts(4, False)), Engine.vector) == pytest.approx([90, 14, 14], abs=1)


@pytest.mark.parametrize(("op", "ns"), [("add", 444), ("subtract", 523), ("multiply", 643)])
def test_integer_arithmetic_runs_on_gpsimd(op, ns):
    line = modelled(lambda _: nisa.tensor_tensor(*[tile(lanes=48)] * 3, getattr(nl, op)))
    assert [slot.engine for slot in line.slots] == [Engine.gpsimd]
    assert line.ns == pytest.approx(ns, abs=3)


def test_engines_work_side_by_side():
    def body(_):
        floats = [tile(128, 512, nl.float32) for _ in range(4)]
        nisa.tensor_scalar(floats[0], floats[1], nl.add, 1.0)
        nisa.activation(floats[2], nl.exp, floats[1])
        nisa.nc_matmul(tile(128, 512, nl.float32, nl.psum), floats[3][:, :128], floats[1])
        nisa.iota(tile(), [[1, 1]])
        nisa.register_load(nisa.register_alloc(), tile(1, 1))

    line = modelled(body)
    assert {slot.engine for slot in line.slots} == set(Engine) - {Engine.dma}
    assert {slot.start for slot in line.slots} == {0}


def test_later_work_goes_first_while_earlier_work_waits():
    def body(x):
        nisa.dma_copy(loaded := tile(), x[:60, :1])
        nisa.tensor_copy(tile(), loaded)
        nisa.memset(tile(), 0)

    order = [s for s in modelled(body).slots if s.engine is Engine.vector]
    assert [(s.op.instruction, s.start) for s in order] == [("memset", 0), ("tensor_copy", 2150)]


def test_a_tile_is_not_overwritten_before_it_is_stored():
    def body(x):
        nisa.dma_copy(x[:60, :1], reused := tile())
        nisa.memset(reused, 0)

    assert starts(modelled(body), Engine.vector) == [2150]


def test_descriptors_occupy_gpsimd_unless_hardware_makes_them():
    def body(mode):
        def loads(x):
            nisa.dma_copy(tile(), x.ap([[1, 60], [1, 1]], vector_offset=tile()))
            nisa.dma_copy(tile(), x[:60, :1], dge_mode=mode)
            nisa.iota(tile(), [[1, 1]])

        return loads

    assert pitches(modelled(body(nisa.dge_mode.swdge)), Engine.gpsimd) == [1620, 690]
    assert pitches(modelled(body(nisa.dge_mode.hwdge)), Engine.gpsimd) == [1620]


def test_large_transfers_share_the_bandwidth():
    line = modelled(lambda x: [nisa.dma_copy(tile(128, 4096), x) for _ in range(8)])
    assert line.ns == pytest.approx(1275 + 8 * 128 * 4096 * 4 / 528)


def copying(step):
    def body(x):
        nisa.dma_copy(loaded := tile(128, 4), x[:, :4])
        step(result := tile(128, 4), loaded)
        nisa.dma_copy(x[:, :4], result)

    return modelled(body)


def test_the_smallest_kernel_and_the_smallest_call():
    plain = copying(nisa.tensor_copy)
    called = copying(lambda dst, src: gp.call("copy", ins=[src], outs=[dst]))
    assert plain.ns == pytest.approx(3630, rel=0.1)
    assert called.ns - plain.ns == pytest.approx(2610, rel=0.05)
    kinds = [slot.kind for slot in called.slots if slot.engine is Engine.gpsimd]
    assert kinds == ["instruction", "markers", "operator", "instruction"]


def looping(x):
    nisa.dma_copy(total := tile(128, 64), x[:, :64])
    nisa.dma_copy(count := tile(1, 1), x[:1, :1])
    nisa.register_load(end := nisa.register_alloc(), count)
    nl.fori_loop(0, end, lambda _: nisa.tensor_tensor(total, total, total, nl.add))
    nisa.dma_copy(x[:, :64], total)
    nisa.memset(tile(), 0)


@pytest.mark.parametrize(("trips", "ns"), [(1, 13_000), (201, 495_700)])
def test_a_loop_costs_its_trips_and_drains_every_engine(trips, ns):
    line = modelled(looping, trips=trips)
    assert line.ns == pytest.approx(ns, rel=0.01)
    (loop,) = (slot for slot in line.slots if slot.kind == "loop")
    assert starts(line, Engine.vector) == [loop.end]


def test_results_that_nothing_uses_are_free():
    assert modelled(shifts(3, True), keep_unused=False).ns == 0


def test_the_numbers_come_from_the_target():
    body = shifts(3, True, lanes=512)
    slower = replace(TRN3.timing, vector_ghz=0.6)
    assert modelled(body).ns < modelled(body, TRN2.timing).ns < modelled(body, slower).ns
