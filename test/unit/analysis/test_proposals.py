"""Choosing among proposals, with a stand-in idiom that copies its tile."""

import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pytest
from support.frontend import nisa, nl
from support.regions import Case, broken_rules, run
from xdsl.context import Context
from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.passes.analysis.samples import give_samples, observe
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.proposal import Proposal
from gpsimd_compiler.passes.operators.code import Code, DoesNotFit
from gpsimd_compiler.passes.schedule_operators import ScheduleOperators
from gpsimd_compiler.passes.select_idioms import SelectIdioms

X = np.arange(16, dtype=np.int32).reshape(4, 4)


@dataclass(frozen=True)
class Settings:
    barriers: int


@irdl_op_definition
class IdentityOp(irregular.IdiomOp):
    name = "irregular.identity"

    SETTINGS: ClassVar = Settings


def candidates(op, target):
    if op.settings.barriers < 0:
        raise DoesNotFit("it is too large")
    code = Code(op, ["source", "result"])
    with code.when(code.core.equals(0)):
        code.wait(code.copy(code.tiles[1].at(), code.tiles[0].at(), 4, rows=4))
    for _ in range(op.settings.barriers):
        code.barrier()
    yield code.finish()


@pytest.fixture(autouse=True)
def identity(monkeypatch):
    modules = {
        "passes.operators": SimpleNamespace(candidates=candidates),
        "sim.ir.idioms": SimpleNamespace(run=lambda _, ins, outs: np.copyto(outs[0], ins[0])),
    }
    for package, module in modules.items():
        monkeypatch.setitem(sys.modules, f"gpsimd_compiler.{package}.identity", module)


def slow_copy(tile):
    """Sixty dependent instructions that change nothing."""
    for _ in range(60):
        nisa.tensor_scalar(tile, tile, nl.bitwise_xor, 0)
    return tile


def twice(is_chained):
    def kernel(x):
        results = []
        for _ in range(2):
            source = results[-1] if is_chained and results else x
            nisa.dma_copy(tile := nl.ndarray(x.shape, x.dtype), source)
            results.append(nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm))
            nisa.dma_copy(results[-1], slow_copy(tile))
        return results

    return Case(kernel, {"x": X}).module()


def chains_of(kernel):
    ops = [op for op in irregular.standing_ops(kernel) if nki.is_instruction(op, "tensor_scalar")]
    return [ops[start : start + 60] for start in range(0, len(ops), 60)]


def propose(kernel, chain, barriers, with_loop=False):
    proposal, tile = Proposal(kernel, "identity", chain), chain[0].view("dst")
    source, result = (proposal.tile(name, tile.dtype, 4, 4) for name in ("source", "result"))
    proposal.add(tile_copy(source, tile))
    proposal.call(IdentityOp, Settings(barriers), [source], [result], found="a copy")
    if not with_loop:
        proposal.add(tile_copy(tile, result))
        return
    body = Block([tile_copy(tile, result)], arg_types=[nki.RegisterType()])
    proposal.add(nki.ForiLoopOp.of({"lower": 0, "upper": 1}, [Region(body)]))


def selected(module, offload="auto"):
    """The calls and the reasons, once the result has been checked."""
    expected = [result.values for result in run(module, {"x": X}).values()]
    module.verify()
    SelectIdioms(offload).apply(Context(), module)
    module.verify()
    assert np.array_equal([result.values for result in run(module, {"x": X}).values()], expected)
    assert (
        not broken_rules(module) and "only_if" not in str(module) and "unless =" not in str(module)
    )
    calls = [op for op in module.walk() if isinstance(op, gpsimd.CallOp)]
    return calls, [remark.reason.data for remark in irregular.declined(module)]


def proposed(*barriers, is_chained=True, with_loop=False):
    module = twice(is_chained)
    for chain in chains_of(kernel := nki.only_kernel(module)):
        for count in barriers:
            propose(kernel, chain, count, with_loop)
    return module


def test_the_fastest_variant_is_taken_and_equal_idioms_share_an_operator():
    calls, reasons = selected(module := proposed(2, -1, 0, 1))
    (idiom,) = irregular.idioms(module)
    assert idiom.settings.barriers == 0 and not reasons
    assert [(call.callee, call.instructions_replaced) for call in calls] == [(idiom.symbol, 60)] * 2
    ScheduleOperators().apply(Context(), module)
    assert len(gpsimd.operators(module)) == 1 and not irregular.idioms(module)


@pytest.mark.parametrize(
    ("barriers", "offload", "reason"),
    [(9, "auto", "could take"), (0, "never", "turned off"), (-1, "always", "it is too large")],
)
def test_a_withdrawn_proposal_leaves_the_kernel_as_it_was(barriers, offload, reason):
    calls, reasons = selected(module := proposed(barriers), offload)
    assert not calls and not irregular.idioms(module)
    assert len(reasons) == 2 and all(reason in each for each in reasons)
    names = [[op.name for op in nki.only_kernel(m).walk()] for m in (module, twice(True))]
    assert names[0] == names[1]


def test_always_ignores_the_price():
    assert len(selected(proposed(9), "always")[0]) == 2


def test_calls_move_in_front_of_new_loops():
    calls, reasons = selected(proposed(0, is_chained=False, with_loop=True), "always")
    assert len(calls) == 2 and not reasons


def test_a_call_that_needs_the_result_of_a_new_loop_is_declined():
    calls, reasons = selected(proposed(0, with_loop=True), "always")
    assert len(calls) == 1 and "needs the result of a run-time loop" in reasons[0]


def test_samples_are_observed_before_an_op_without_running_the_rest():
    def kernel(x, missing):
        nisa.dma_copy(tile := nl.ndarray(x.shape, x.dtype), x)
        nisa.tensor_scalar(tile, tile, nl.left_shift, 1)
        nisa.dma_copy(other := nl.ndarray(x.shape, x.dtype), missing)
        nisa.tensor_tensor(tile, tile, other, nl.bitwise_or)
        nisa.dma_copy(x, tile)

    traced = nki.only_kernel(Case(kernel, {"x": X, "missing": X}).module())
    _, shift, _, combine, store = (
        op for op in traced.body.ops if isinstance(op, nki.InstructionOp)
    )
    points = [(op, shift.view("dst")) for op in (combine, shift)]
    assert observe(traced, points) is None
    give_samples(traced, {"x": X}.get)
    assert np.array_equal(observe(traced, points), [2 * X, X])
    assert observe(traced, [(store, store.view("src"))]) is None
