from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.dialects.nki.schedule import BACKWARD, PINNED, has_backward_edge, is_pinned
from gpsimd_compiler.passes.analysis.arrangement import arrangements
from gpsimd_compiler.passes.analysis.pricing import (
    LEAST_SHARE,
    OPERATOR_MARGIN,
    Price,
    exceeded_limit,
    overfill,
)
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.editing.call_sites import operator_names, set_body
from gpsimd_compiler.passes.editing.remarks import (
    GENERATED,
    TURNED_OFF,
    decline_idiom,
    placement_objection,
)
from gpsimd_compiler.passes.operators import idiom_cost
from gpsimd_compiler.passes.operators.code import DoesNotFit
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.steps import step

_AFTER_LOOP = "it needs the result of a run-time loop, and calls are only known to work before one"
_NAMED = "an instruction has a name, by which a schedule may refer to it"
_BATCHED = "the kernel has an index tile of several columns, which the search cannot follow"


@dataclass(eq=False)
class _Proposed:
    idiom: irregular.IdiomOp
    call: gpsimd.CallOp
    members: list[Operation] = field(default_factory=list[Operation])
    added: list[Operation] = field(default_factory=list[Operation])

    @property
    def has_loop(self) -> bool:
        return any(isinstance(op, nki.LoopOp) for op in self.added)

    @property
    def veto(self) -> str | None:
        """Why its members may not go."""
        ops = [inner for op in self.members for inner in op.walk()]
        if any(map(is_pinned, ops)):
            return PINNED
        named = (op.arguments.get("name") for op in ops if isinstance(op, nki.InstructionOp))
        return _NAMED if any(named) else None


def _kernel_veto(kernel: nki.KernelOp) -> str | None:
    if has_backward_edge(kernel):
        return BACKWARD
    ops = (op for op in kernel.walk() if isinstance(op, nki.ArgumentsOp))
    views = (view for op in ops for view in op.views)
    return _BATCHED if any(view.index and view.index.is_batched for view in views) else None


def _proposals(module: ModuleOp, kernel: nki.KernelOp) -> list[_Proposed]:
    idioms = {op.symbol: op for op in irregular.idioms(module)}
    found = {
        op.callee: _Proposed(idioms[op.callee], op)
        for op in kernel.body.ops
        if isinstance(op, gpsimd.CallOp) and op.callee in idioms
        if irregular.added_by(op) == op.callee
    }
    for op in kernel.body.ops:
        if (name := irregular.added_by(op)) in found:
            found[name].added.append(op)
        for name in found.keys() & irregular.replaced_by(op):
            found[name].members.append(op)
    return [found[name] for name in idioms if name in found]


def _rounds(proposals: Sequence[_Proposed]) -> list[list[list[_Proposed]]]:
    """The variants of each idiom at each source location, with a proposal for every occurrence."""
    by_lines: dict[Hashable, list[list[_Proposed]]] = defaultdict(list)
    rank: dict[Operation, int] = defaultdict(int)
    lines: dict[Operation, Hashable] = {}
    for proposal in proposals:
        rivals = (lines[op] for op in proposal.members if op in lines)
        variants = by_lines[
            location := next(rivals, (proposal.idiom.name, proposal.idiom.location))
        ]
        number = min(len(variants), max((rank[op] for op in proposal.members), default=0))
        variants += [[]] if number == len(variants) else []
        variants[number].append(proposal)
        for op in proposal.members:
            rank[op], lines[op] = number + 1, location
    for variants in by_lines.values():
        # An occurrence with fewer variants than the others keeps its last.
        for earlier, variant in pairwise(variants):
            covered = {op for each in variant for op in each.members}
            variant += [each for each in earlier if covered.isdisjoint(each.members)]
    return list(by_lines.values())


_Trial = tuple[list[_Proposed], Price, list[Operation]]


def _with_one_loop(trials: Sequence[_Trial]) -> Iterator[list[_Proposed]]:
    """Other work may hide the later occurrences, unless their run-time loops drain every engine.

    The first keeps the best of its forms with a loop. `trials` are in order of price.
    """
    looping = (v for v, price, _ in trials if price.misfit is None and v[0].has_loop)
    if (best := next(looping, None)) is None or not any(each.has_loop for each in best[1:]):
        return
    for variant, _, _ in trials:
        others = [each for each in variant if set(each.members).isdisjoint(best[0].members)]
        if others and not any(each.has_loop for each in others):
            yield [best[0], *others]


class _Selection:
    def __init__(self, module: ModuleOp, kernel: nki.KernelOp, offload: Offload) -> None:
        self._module, self._kernel, self._offload = module, kernel, offload
        self._timing = target_of(module).timing
        self._chosen: list[_Proposed] = []
        self._veto = _kernel_veto(kernel)
        self._original = self._ops = irregular.standing_ops(kernel)

    def run(self, proposals: Sequence[_Proposed]) -> None:
        self._unchanged = self._ns = timeline(self._original, self._timing).ns
        allowed = [each for each in proposals if each.veto is None]
        covered = {op for each in allowed for op in each.members}
        for variants in _rounds([each for each in proposals if covered.isdisjoint(each.members)]):
            for each in variants[0]:
                self._reject([each], each.veto or _NAMED)
        for variants in _rounds(allowed):
            self._decide(variants)
        self._apply(proposals)

    def _price(self, chosen: Sequence[_Proposed]) -> tuple[Price, list[Operation]]:
        try:
            costs = {each.idiom.function: idiom_cost(each.idiom) for each in chosen}
        except DoesNotFit as limit:
            return Price.of_misfit(str(limit)), []
        sites = sum(isinstance(op, gpsimd.CallOp) for op in self._original) + len(chosen)
        if (reason := exceeded_limit(self._kernel, list(costs.values()), sites)) is not None:
            return Price.of_misfit(reason), []
        for each in chosen:
            each.call.annotate(
                0, (0, OPERATOR_MARGIN * costs[each.idiom.function].ns), each.call.premises
            )
        reason = _AFTER_LOOP
        for ops in arrangements(self._kernel, {each.idiom.symbol for each in chosen}):
            if (reason := overfill(self._kernel, self._original, ops)) is None:
                return Price(timeline(ops, self._timing).ns), ops
        return Price.of_misfit(reason), []

    def _trials(self, variants: Iterable[list[_Proposed]]) -> list[_Trial]:
        """The fastest first."""
        with step("price the kernel"):
            trials = [(variant, *self._price([*self._chosen, *variant])) for variant in variants]
        return sorted(trials, key=lambda trial: trial[1].ns)

    def _decide(self, variants: list[list[_Proposed]]) -> None:
        taken = {op for each in self._chosen for op in each.members}
        variants = [[each for each in v if taken.isdisjoint(each.members)] for v in variants]
        if not (variants := [variant for variant in variants if variant]):
            return
        if (objection := self._objection()) is not None:
            self._reject(variants[0], *objection)
            return
        trials = self._trials(variants)
        trials += self._trials(_with_one_loop(trials))
        best, price, ops = min(trials, key=lambda trial: trial[1].ns)
        if price.misfit is not None and len(best) > 1:
            for half in (best[: len(best) // 2], best[len(best) // 2 :]):
                self._decide([half])
        elif price.misfit is not None:
            self._reject(best, price.misfit)
        elif self._offload == "auto" and self._ns - price.ns < LEAST_SHARE * self._unchanged:
            reason = (
                f"with a call the whole kernel could take {price.ns / 1000:.1f} us, "
                f"and it takes {self._ns / 1000:.1f} without"
            )
            self._reject(best, reason, "--offload always", is_priced=True)
        else:
            self._chosen, self._ns, self._ops = [*self._chosen, *best], price.ns, ops

    def _objection(self) -> tuple[str, str | None] | None:
        if self._offload == "never":
            return TURNED_OFF
        if self._veto is not None:
            return self._veto, None
        return placement_objection(self._kernel)

    def _annotate(self, proposal: _Proposed) -> None:
        """With the time of the members, and of all that replaces them, if nothing else ran."""
        call, ops = proposal.call, (inner for op in proposal.members for inner in op.walk())
        count = sum(isinstance(op, nki.InstructionOp) for op in ops)
        before = timeline(proposal.members, self._timing, keep_unused=True).ns
        call.annotate(count, (before, idiom_cost(proposal.idiom).ns), call.premises)
        call.site_ns = timeline(proposal.added, self._timing, keep_unused=True).ns

    def _reject(
        self,
        proposals: Sequence[_Proposed],
        reason: str,
        flag: str | None = None,
        is_priced: bool = False,
    ) -> None:
        for each in proposals:
            call, price = each.call, None
            if is_priced:
                self._annotate(each)
                price = (round(call.replaced_ns / 1000, 2), round(call.site_ns / 1000, 2))
            decline_idiom(self._module, each.members, call.found, reason, flag=flag, price=price)

    def _apply(self, proposals: Sequence[_Proposed]) -> None:
        names, shared = operator_names(self._kernel), dict[Hashable, irregular.IdiomOp]()
        for each in self._chosen:
            self._annotate(each)
            if shared.setdefault(each.idiom.function, each.idiom) is each.idiom:
                each.idiom.sym_name = StringAttr(next(names))
            callee = shared[each.idiom.function].symbol
            each.call.set_arguments(each.call.arguments | {"callee": callee})
            for op in each.added:
                op.attributes[GENERATED] = UnitAttr()
        if self._chosen:
            set_body(self._kernel, self._ops)
        else:
            for op in reversed(list(self._kernel.body.ops)):
                if irregular.added_by(op) is not None:
                    self._kernel.body.block.erase_op(op)
        for op in self._kernel.body.ops:
            irregular.clear_marks(op)
        for each in proposals:
            if shared.get(each.idiom.function) is not each.idiom:
                self._module.body.block.erase_op(each.idiom)


@dataclass(frozen=True)
class SelectIdioms(ModulePass):
    """Carries out the proposals of the raising passes that pay, and withdraws the rest.

    With `offload=auto` a proposal must save 1% of the whole kernel even with its operator 25%
    slower than estimated. `always` ignores that, and `never` takes none. Of proposals for the same
    instructions, the fastest is taken. The occurrences of one source location share a form, except
    that those after the first may do without its run-time loop. Calls move up in front of the first
    loop. If SBUF has room, new loops move down past all other work, or else past the next few
    loads. Equal idioms share one operator. An instruction that is named or pinned is never
    replaced.

    Preconditions: proposals as the raising passes leave them.

    Limits: source locations are decided one after the other, in the order in which they were
    proposed, and before any map is priced.
    """

    name = "select-idioms"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            if proposals := _proposals(op, kernel):
                _Selection(op, kernel, self.offload).run(proposals)
