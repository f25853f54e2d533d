from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.irregular.compact import CompactOp
from gpsimd_compiler.dialects.locations import fused, located
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.cost import operator_cost
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.liveness import live_steps, overfilled, used_ops
from gpsimd_compiler.passes.analysis.operator_cycles import OperatorCost, estimate
from gpsimd_compiler.passes.analysis.pricing import exceeded_limit
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.compaction.wiring import wiring
from gpsimd_compiler.passes.editing.call_sites import is_idiom_call, set_body
from gpsimd_compiler.passes.editing.guards import guarded_tile, keep_inputs_alive
from gpsimd_compiler.passes.editing.remarks import GENERATED
from gpsimd_compiler.passes.operators import idiom_cost
from gpsimd_compiler.passes.operators.fused_scans import Scan, fused_operator
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.steps import step
from gpsimd_compiler.target import TRN3

_MOST_TRIALS = 4
"""For a kernel. Each runs the model, so this keeps the pass linear in the kernel's length."""

_Scans = dict[gpsimd.CallOp, Scan]


class _Fusion(NamedTuple):
    ops: list[Operation]
    call: gpsimd.CallOp
    operator: gpsimd.OperatorOp
    scans: _Scans


def _found(producer: gpsimd.CallOp, scans: int) -> str:
    gathers = "a masked gather" if scans == 1 else f"{scans} masked gathers"
    return f"{producer.found}, and {gathers}"


def _joint_call(
    producer: gpsimd.CallOp, kept: Sequence[nki.View], scans: _Scans, ns: float
) -> gpsimd.CallOp:
    calls, outs = [producer, *scans], [*kept, *(tile for scan in scans for tile in scan.outs)]
    call = gpsimd.CallOp.to(producer.callee, producer.ins, outs)
    call.annotate(
        sum(each.instructions_replaced for each in calls),
        (sum(each.replaced_ns for each in calls), ns),
        {premise for each in calls for premise in each.premises},
    )
    call.found = _found(producer, len(scans))
    return located(call, fused(each.location for each in calls))


def _site(fusion: _Fusion) -> list[Operation]:
    """The joint call and what remains of its scans' sites: the moves, and the clearing."""
    brought = (op for op in fusion.ops if GENERATED in op.attributes and not is_idiom_call(op))
    ops = [fusion.call, *brought]
    lists = [tile for scan in fusion.scans for tile in scan.outs]
    # Only the flow of data from the lists counts, or else other gathers' work would be included.
    steps = [Step(Step.of(op).accesses) for op in ops]
    steps[0] = Step([access for access in steps[0].accesses if access.target in lists])
    edges, is_moved = dependences(steps), [True]
    for each in edges[1:]:
        is_moved.append(any(is_moved[writer] for writer in each.after_writes))
    return [ops[position] for position in sorted(live_steps(is_moved, edges))]


class _Fuser:
    def __init__(self, module: ModuleOp, kernel: nki.KernelOp, offload: Offload) -> None:
        self._module, self._kernel, self._offload = module, kernel, offload
        self._target, self._trials = target_of(module), 0

    def _calls(self) -> list[gpsimd.CallOp]:
        return [op for op in self._kernel.body.ops if isinstance(op, gpsimd.CallOp)]

    def run(self) -> None:
        regions = {region.symbol: region for region in irregular.maps(self._module)}
        callees = [call.callee for call in self._calls()]
        for call in self._calls():
            if call.callee in regions and callees.count(call.callee) == 1:
                self._fuse(regions[call.callee], call)

    def _scans(self, region: irregular.MapOp, producer: gpsimd.CallOp) -> _Scans:
        ops, idioms = list(self._kernel.body.ops), irregular.idioms(self._module)
        compactions = {op.symbol: op for op in idioms if isinstance(op, CompactOp)}
        return {
            call: Scan(compactions[call.callee], found)
            for call in filter(is_idiom_call, self._calls())
            if call.callee in compactions and (found := wiring(ops, region, producer, call))
        }

    def _ns(self, ops: Sequence[Operation]) -> float:
        with step("price the kernel"):
            return timeline(ops, self._target.timing).ns

    def _fuse(self, region: irregular.MapOp, producer: gpsimd.CallOp) -> None:
        best, least, made = None, None, list[Operation]()
        for call, scan in self._scans(region, producer).items():
            if self._offload == "auto" and self._trials >= _MOST_TRIALS:
                break
            scans = {**(best.scans if best else {}), call: scan}
            if (trial := self._trial(region, producer, scans, made)) is None:
                continue
            if self._offload == "auto":
                self._trials += 1
                least = least or self._ns(list(self._kernel.body.ops))
                if (ns := self._ns(trial.ops)) >= least:
                    continue
                least = ns
            best = trial
        if best is not None:
            self._adopt(region, best)
        for op in made:
            if op.parent is None:
                op.drop_all_references()

    def _trial(
        self, region: irregular.MapOp, producer: gpsimd.CallOp, scans: _Scans, made: list[Operation]
    ) -> _Fusion | None:
        """The kernel stays as it is. `made` gains the ops that would be new."""
        original = list(self._kernel.body.ops)
        outs = [tile.tensor for call in (producer, *scans) for tile in call.outs]
        guards = {op for op in original if guarded_tile(op) in outs}
        moved = [
            op for op in original if op.results and op.results[0] in outs[len(producer.outs) :]
        ]
        rest = used_ops([op for op in original if op not in {*guards, *scans}])
        read = {v for op in rest if op is not producer for o in op.walk() for v in o.operands}
        dropped = {n for n, tile in enumerate(producer.outs) if tile.tensor not in read}
        if len(outs) - len(dropped) > TRN3.call_outputs:
            return None
        if (operator := fused_operator(region, [*scans.values()], dropped)) is None:
            return None
        cost = estimate(operator, self._target)
        kept = [tile for n, tile in enumerate(producer.outs) if n not in dropped]
        call = _joint_call(producer, kept, scans, cost.ns)
        made += (new := [located(op, call.location) for op in (call, *keep_inputs_alive(call))])
        rest = [op for op in rest if op not in moved]
        at = rest.index(producer)
        ops = [*rest[:at], *moved, *new, *rest[at + 1 :]]
        fits = self._has_room(region, cost, ops) and not overfilled(self._target, original, ops)
        return _Fusion(ops, call, operator, scans) if fits else None

    def _has_room(self, region: irregular.MapOp, cost: OperatorCost, ops: list[Operation]) -> bool:
        """For the code and data of all operators."""
        module, called = self._module, [op.callee for op in ops if isinstance(op, gpsimd.CallOp)]
        costs = [
            cost,
            *(operator_cost(other) for other in irregular.maps(module) if other is not region),
            *(idiom_cost(idiom) for idiom in irregular.idioms(module) if idiom.symbol in called),
            *(estimate(operator, self._target) for operator in gpsimd.operators(module)),
        ]
        return exceeded_limit(self._kernel, [c for c in costs if c], len(called)) is None

    def _adopt(self, region: irregular.MapOp, fusion: _Fusion) -> None:
        fusion.call.site_ns = timeline(_site(fusion), self._target.timing, keep_unused=True).ns
        set_body(self._kernel, fusion.ops)
        called, scans = {call.callee for call in self._calls()}, fusion.scans.values()
        fusion.operator.location = fused([region.location, *(scan.op.location for scan in scans)])
        Rewriter.replace_op(region, fusion.operator)
        for idiom in dict.fromkeys(scan.op for scan in scans if scan.op.symbol not in called):
            Rewriter.erase_op(idiom)


@dataclass(frozen=True)
class FuseScans(ModulePass):
    """Lists the hits of a masked gather in the operator that computes them, which saves a call.

    Each core tests its own results while they are still in its memory, and those that nothing else
    reads never reach SBUF. For a run-time loop the cores then agree on a dense list. A static
    schedule moves every pair anyway, so each core pads its own part and there is no barrier.
    With `offload=auto`, each scan is taken if the whole kernel is then faster in the model.

    Preconditions: calls from `select-idioms` and `insert-calls`, and maps not yet scheduled.

    Limits: one map computes all indices and masks of the gather, in the same way for each tile, and
    there is one mask. A tile has at most 64 columns of lookups, and a core's stack must hold all
    the hits that it could find.
    """

    name = "fuse-scans"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.offload != "never" and any(isinstance(each, CompactOp) for each in op.ops):
            for kernel in nki.kernels(op):
                _Fuser(op, kernel, self.offload).run()
