from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.cost import OperatorCost, operator_cost
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Edges
from gpsimd_compiler.passes.analysis.pricing import OPERATOR_MARGIN, exceeded_limit
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.call_sites import operator_names
from gpsimd_compiler.passes.gathers.runs import (
    RowCopy,
    Rows,
    before_loops,
    largest_groups,
    row_copy,
    runs,
)
from gpsimd_compiler.passes.gathers.staging import idiom_for, put_call
from gpsimd_compiler.passes.gathers.trial import MOST_TRIALS, Trial, rewritten_kernels
from gpsimd_compiler.passes.operators import idiom_cost
from gpsimd_compiler.passes.operators.code import DoesNotFit
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.target import TRN3, Target

_LEAST_COPIES = 3
"""A call and the DMA of its table take longer than two indirect DMAs."""


def _stack_bytes(rows: Rows, gathers: int, scatters: int) -> int:
    """At most, of a core. It has the table, every scatter, and its share of the gathers."""
    each = TRN3.partitions * (4 + rows.width * rows.dtype.size)
    return rows.elements * rows.dtype.size + each * (scatters + -(-gathers // TRN3.cores))


def _fits(target: Target, rows: Rows, run: Sequence[RowCopy]) -> bool:
    scatters = sum(copy.is_scatter for copy in run)
    room = min(target.limits.stack_bytes, TRN3.limits.stack_bytes) - target.frame_bytes
    return _stack_bytes(rows, len(run) - scatters, scatters) <= room


def _may_be_unwritten(edges: Sequence[Edges]) -> set[int]:
    """The steps that read bytes which nothing has written, or results that come from such."""
    found: set[int] = set()
    for step, own in enumerate(edges):
        fresh = (read for read in own.reads if isinstance(read.view.tensor.owner, nki.AllocOp))
        if own.after_writes & found or any(NOBODY in read.writers for read in fresh):
            found.add(step)
    return found


class _Absorption:
    """The calls for the rows of one table."""

    def __init__(self, module: ModuleOp, kernel: nki.KernelOp, rows: Rows, trial: Trial) -> None:
        self._module, self._kernel, self._rows = module, kernel, rows
        self._target, self._trial = target_of(kernel), trial
        # Every input of a call must be wholly written.
        self._unfit = {self._trial.ops[step] for step in _may_be_unwritten(self._trial.edges)}
        of_maps = filter(None, map(operator_cost, irregular.maps(module)))
        self._other_operators = [*of_maps, *map(idiom_cost, irregular.idioms(module))]
        self._names = operator_names(kernel)
        self._idioms: dict[Hashable, irregular.IdiomOp] = {}
        self._calls: dict[gpsimd.CallOp, OperatorCost] = {}

    def run(self) -> None:
        trial = self._trial
        for run in runs(trial.ops, trial.edges, self._rows, self._may_join):
            # NKI would drop the markers of an output that nothing reads.
            is_read = any(copy.op in trial.used and not copy.is_scatter for copy in run)
            if len(run) >= _LEAST_COPIES and is_read:
                self._replace(run)
        if trial.keep_if_faster():
            self._module.body.block.add_ops(self._idioms.values())
            for call, cost in self._calls.items():
                call.annotate(call.instructions_replaced, (call.replaced_ns, cost.ns), ())

    def _may_join(self, run: list[RowCopy], copy: RowCopy) -> bool:
        return copy.op not in self._unfit and _fits(self._target, self._rows, [*run, copy])

    def _operator(self, idiom: irregular.GatherOp) -> tuple[str, OperatorCost] | None:
        """Its name and cost, if the kernel has room for it. Equal idioms share one."""
        calls = sum(isinstance(op, gpsimd.CallOp) for op in self._kernel.walk()) + len(self._calls)
        try:
            cost = idiom_cost(idiom)
        except DoesNotFit:
            return None
        others = {call.callee: each for call, each in self._calls.items()}
        costs = [*self._other_operators, *others.values(), cost]
        if exceeded_limit(self._kernel, costs, calls + 1) is not None:
            return None
        if self._idioms.setdefault(idiom.function, idiom) is idiom:
            idiom.sym_name = StringAttr(next(self._names))
        return self._idioms[idiom.function].symbol, cost

    def _replace(self, run: Sequence[RowCopy]) -> None:
        idiom = idiom_for(run)
        # The target, which prices depend on, is found through the module.
        self._module.body.block.add_op(idiom)
        operator = self._operator(idiom)
        idiom.detach()
        if operator is None:
            return
        (name, cost), members = operator, [copy.op for copy in run]
        call = put_call(self._trial, run, idiom, name)
        before = timeline(members, self._target.timing, keep_unused=True).ns
        call.annotate(len(run), (before, OPERATOR_MARGIN * cost.ns), ())
        work = "gathers and scatters" if any(copy.is_scatter for copy in run) else "gathers"
        call.found = f"{work} in a table of {self._rows.extent} x {self._rows.width}"
        self._calls[call] = cost


@dataclass(frozen=True)
class AbsorbGathers(ModulePass):
    """Makes one call of many gathers from a small table in HBM, and of the scatters between them.

    One direct DMA stages the table in SBUF, and each core takes a copy. The operator looks up the
    indices, and applies each scatter before the gathers that followed it. If there were scatters, a
    second DMA stores the table, whose other rows keep their bits. An index that is out of bounds
    fails the call. With `offload=auto` calls are kept only if they are faster in the model, with
    their operators taken as 25% slower than estimated.

    Preconditions: the kernel has a generated call. A call takes three or more DMAs, of which none
    needs the result of another as an operand. It ends where anything else writes the tensor, or
    reads it after a scatter, and where the table and the indices would not fit a core's stack.

    Limits: rows of at most 64 bytes, before the first run-time loop, in the four tables that have
    most such DMAs. DMAs that skip, convert, or are named or pinned stay. Of equal indices in one
    scatter, the last wins.
    """

    name = "absorb-gathers"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in rewritten_kernels(op, self.offload):
            copies = filter(None, map(row_copy, before_loops(kernel.body.ops)))
            small = ((c.rows, c.op) for c in copies if _fits(target_of(op), c.rows, [c]))
            for rows, dmas in largest_groups(small, MOST_TRIALS):
                if len(dmas) >= _LEAST_COPIES:
                    _Absorption(op, kernel, rows, Trial(kernel, set(dmas), self.offload)).run()
