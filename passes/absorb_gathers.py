from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.dialects.nki.schedule import BACKWARD, has_backward_edge
from gpsimd_compiler.passes.analysis.cost import OperatorCost, operator_cost
from gpsimd_compiler.passes.analysis.pricing import OPERATOR_MARGIN, exceeded_limit
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.editing.call_sites import operator_names
from gpsimd_compiler.passes.editing.remarks import (
    GENERATED,
    TURNED_OFF,
    Objection,
    decline,
    placement_objection,
    stands_for,
)
from gpsimd_compiler.passes.gathers.runs import (
    RowCopy,
    Rows,
    before_loops,
    largest_groups,
    row_copy,
    runs,
    why_fixed,
)
from gpsimd_compiler.passes.gathers.staging import fits_stack, idiom_for, put_call
from gpsimd_compiler.passes.gathers.trial import MOST_TRIALS, Trial, lone_kernels
from gpsimd_compiler.passes.operators import idiom_cost
from gpsimd_compiler.passes.operators.code import DoesNotFit
from gpsimd_compiler.passes.select_regions import Offload

_LEAST_COPIES = 3
"""A call and the DMA of its table take longer than two indirect DMAs."""

_AFTER_LOOP = Objection(
    "they come in or after a run-time loop, and calls are only known to work before one"
)
_MAPPED = Objection("an operator reads the table in HBM, so its scatters cannot be put off")
_MINOR = Objection(f"only the {MOST_TRIALS} tables with most small DMAs are tried")
_UNWRITTEN = Objection("the table or an operand may be partly unwritten, and a call's may not")
_APART = Objection(
    f"fewer than {_LEAST_COPIES} of these DMAs can take place at once, as each waits for the last "
    "or for another access to the table"
)
_UNREAD = Objection("no gather among these DMAs has its result read")


def _found(copies: Sequence[RowCopy]) -> str:
    kinds = {"scatters" if copy.is_scatter else "gathers" for copy in copies}
    rows = copies[0].rows
    return f"{' and '.join(sorted(kinds))} in a table of {rows.extent} x {rows.width}"


def _tables(kernel: nki.KernelOp) -> Iterator[list[RowCopy]]:
    """The copies of each table that has enough, of which some are gathers."""
    found = filter(None, map(row_copy, kernel.walk()))
    for _, copies in largest_groups((copy.rows, copy) for copy in found):
        if len(copies) >= _LEAST_COPIES and not all(copy.is_scatter for copy in copies):
            yield copies


class _Absorption:
    """The calls for the tables of one kernel."""

    def __init__(self, module: ModuleOp, kernel: nki.KernelOp, offload: Offload) -> None:
        self._module, self._kernel = module, kernel
        self._offload: Offload = offload
        self._target, self._names = target_of(kernel), operator_names(kernel)
        self._steps = {op: step for step, op in enumerate(before_loops(kernel.body.ops))}
        calls = [op for op in kernel.walk() if isinstance(op, gpsimd.CallOp)]
        self._mapped = {tensor for call in calls for tensor in call.hbm_tensors}
        self._veto = self._kernel_objection()
        self._refused: dict[tuple[Rows, Objection], list[RowCopy]] = defaultdict(list)
        # What the kernel has so far, against the limits on sites, code and data.
        self._sites = len(calls)
        of_maps = filter(None, map(operator_cost, irregular.maps(module)))
        self._costs = [*of_maps, *map(idiom_cost, irregular.idioms(module))]
        # What the table that is being tried would add. Equal idioms share one operator.
        self._operators: dict[Hashable, tuple[irregular.IdiomOp, OperatorCost]] = {}
        self._calls: dict[gpsimd.CallOp, tuple[Sequence[RowCopy], OperatorCost]] = {}

    def run(self, tables: Iterable[Sequence[RowCopy]]) -> None:
        found = (self._candidates(copies) for copies in tables)
        ranked = sorted((copies for copies in found if copies), key=len, reverse=True)
        for copies in ranked[MOST_TRIALS:]:
            self._refuse(copies, _MINOR)
        # A call may only pay once the gathers that give its indices have become one too.
        for copies in sorted(ranked[:MOST_TRIALS], key=lambda each: self._steps[each[0].op]):
            self._try(copies)
        for (_, (reason, flag)), copies in self._refused.items():
            ops = [copy.op for copy in copies]
            decline(self._module, ops, reason, flag=flag, found=_found(copies))

    def _refuse(self, copies: Iterable[RowCopy], objection: Objection) -> None:
        for copy in copies:
            if GENERATED not in copy.op.attributes:
                self._refused[copy.rows, objection].append(copy)

    def _candidates(self, copies: Sequence[RowCopy]) -> list[RowCopy]:
        free = list[RowCopy]()
        for copy in copies:
            if (objection := self._objection(copy)) is None:
                free.append(copy)
            else:
                self._refuse([copy], objection)
        if len(free) < _LEAST_COPIES:
            self._refuse(free, _APART)
            return []
        return free

    def _kernel_objection(self) -> Objection | None:
        if self._offload == "never":
            return TURNED_OFF
        if has_backward_edge(self._kernel):
            return Objection(BACKWARD)
        return placement_objection(self._kernel)

    def _objection(self, copy: RowCopy) -> Objection | None:
        if not fits_stack(self._target, [copy]):
            size = copy.rows.elements * copy.rows.dtype.size
            return Objection(
                f"a table of {size} bytes does not fit a core's stack with its indices"
            )
        if (reason := why_fixed(copy.op)) is not None:
            return Objection(reason)
        if copy.op not in self._steps:
            return _AFTER_LOOP
        return _MAPPED if copy.is_scatter and copy.rows.tensor in self._mapped else self._veto

    def _try(self, copies: Sequence[RowCopy]) -> None:
        trial = Trial(self._kernel, {copy.op for copy in copies}, self._offload)
        self._refuse((copy for copy in copies if copy.op in trial.spoiled), _UNWRITTEN)
        self._operators, self._calls = {}, {}
        if sound := [copy for copy in copies if copy.op not in trial.spoiled]:
            for run in runs(trial.ops, trial.edges, sound, self._may_join):
                if (objection := self._replace(trial, run)) is not None:
                    self._refuse(run, objection)
        if (objection := trial.finish()) is not None:
            self._refuse((copy for run, _ in self._calls.values() for copy in run), objection)
            return
        self._sites += len(self._calls)
        for idiom, cost in self._operators.values():
            self._module.body.block.add_op(idiom)
            self._costs.append(cost)
        for call, (_, cost) in self._calls.items():
            call.annotate(call.instructions_replaced, (call.replaced_ns, cost.ns), ())

    def _may_join(self, run: list[RowCopy], copy: RowCopy) -> bool:
        return fits_stack(self._target, [*run, copy])

    def _replace(self, trial: Trial, run: Sequence[RowCopy]) -> Objection | None:
        if len(run) < _LEAST_COPIES:
            return _APART
        # NKI would drop the markers of an output that nothing reads.
        if not any(copy.op in trial.used and not copy.is_scatter for copy in run):
            return _UNREAD
        idiom = idiom_for(run)
        if isinstance(operator := self._operator(idiom), Objection):
            return operator
        (name, cost), members = operator, [copy.op for copy in run]
        call = put_call(trial, run, idiom, name)
        before = timeline(members, self._target.timing, keep_unused=True).ns
        call.annotate(sum(map(stands_for, members)), (before, OPERATOR_MARGIN * cost.ns), ())
        call.found = _found(run)
        self._calls[call] = (run, cost)
        return None

    def _operator(self, idiom: irregular.GatherOp) -> tuple[str, OperatorCost] | Objection:
        """Its name and cost, if the kernel has room for it and one more call."""
        # The target, which prices depend on, is found through the module.
        self._module.body.block.add_op(idiom)
        try:
            shared, cost = self._operators.get(idiom.function) or (idiom, idiom_cost(idiom))
        except DoesNotFit as limit:
            return Objection(str(limit))
        finally:
            idiom.detach()
        operators = self._operators | {idiom.function: (shared, cost)}
        costs = [*self._costs, *(each for _, each in operators.values())]
        if reason := exceeded_limit(self._kernel, costs, self._sites + len(self._calls) + 1):
            return Objection(reason)
        if shared is idiom:
            idiom.sym_name = StringAttr(next(self._names))
        self._operators = operators
        return shared.symbol, cost


@dataclass(frozen=True)
class AbsorbGathers(ModulePass):
    """Makes one call of many gathers from a small table in HBM, and of the scatters between them.

    One direct DMA stages the table in SBUF, and each core takes a copy. The operator looks up the
    indices, and applies each scatter before the gathers that followed it. If there were scatters, a
    second DMA stores the table, whose other rows keep their bits. An index that is out of bounds
    fails the call. Where tiles follow links through a table, each hop of all tiles is a call.

    With `offload=auto` a table's calls are kept only if they are faster in the model, with their
    operators taken as 25% slower than estimated. A kernel's first call must save 1% of its time.
    `always` ignores the price, and `never` makes none. The DMAs that stay get a remark.

    Preconditions: a call takes three or more DMAs, of which none needs the result of another as an
    operand. It ends where anything else writes the tensor, or reads it after a scatter, and where
    the table and the indices would not fit a core's stack.

    Limits: rows of at most 64 bytes, before the first run-time loop, in the four tables that have
    most such DMAs. DMAs that skip, convert, or are named or pinned stay. Of equal indices in one
    scatter, the last wins.
    """

    name = "absorb-gathers"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in lone_kernels(op):
            if tables := list(_tables(kernel)):
                _Absorption(op, kernel, self.offload).run(tables)
