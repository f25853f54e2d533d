"""Trying other instructions in the place of some DMAs, and keeping them if the kernel is faster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.dependences import Edges, Step, dependences
from gpsimd_compiler.passes.analysis.liveness import live_steps, overfilled, writes_only_tiles
from gpsimd_compiler.passes.analysis.ordering import definitions, hoisting_order
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.call_sites import new_tile
from gpsimd_compiler.passes.joined_copies import adopt
from gpsimd_compiler.passes.select_regions import Offload

MOST_TRIALS = 4
"""For one pass and kernel. Each runs the model, so this keeps a pass linear in the length."""


def rewritten_kernels(module: ModuleOp, offload: Offload) -> Iterator[nki.KernelOp]:
    """Those with a generated call. The others stay as the user wrote them.

    So does a launch on two cores, where the other core may touch a tensor at any time.
    """
    generated = {op.symbol for op in (*irregular.maps(module), *irregular.idioms(module))}
    for kernel in nki.kernels(module):
        callees = (op.callee for op in kernel.body.ops if isinstance(op, gpsimd.CallOp))
        if offload != "never" and kernel.core is None and not generated.isdisjoint(callees):
            yield kernel


def _written(op: Operation) -> Iterator[SSAValue]:
    for access in Step.of(op).accesses:
        if isinstance(access.target, nki.View) and nki.Effect.WRITE in access.effect:
            yield access.target.tensor


class Trial:
    """The kernel does not change until `keep_if_faster`, which must be called at the end.

    It covers the ops up to the first call or loop after all candidates, since a long kernel's dense
    work takes far more time to model than these DMAs.
    """

    def __init__(
        self, kernel: nki.KernelOp, candidates: Container[Operation], offload: Offload
    ) -> None:
        self._is_priced = offload != "always"
        self._block, self._target = kernel.body.block, target_of(kernel)
        ops = list(self._block.ops)
        last = max(step for step, op in enumerate(ops) if op in candidates)
        stops = (s for s in range(last, len(ops)) if isinstance(ops[s], gpsimd.CallOp | nki.LoopOp))
        end = next(stops, len(ops)) + 1
        self.ops, self._rest = ops[:end], ops[end:]
        self._instead: dict[Operation, list[Operation]] = defaultdict(list)
        self._collecting: set[SSAValue] = set()

    @cached_property
    def edges(self) -> list[Edges]:
        return dependences([Step.of(op) for op in self.ops])

    @cached_property
    def used(self) -> set[Operation]:
        """The ops whose results may reach HBM, a call, or the rest of the kernel."""
        later = {operand for op in self._rest for inner in op.walk() for operand in inner.operands}
        roots = [not writes_only_tiles(op) or not later.isdisjoint(_written(op)) for op in self.ops]
        return {self.ops[step] for step in live_steps(roots, self.edges)}

    def put(self, old: Operation, *new: Operation) -> None:
        """`old` goes, and all that is put in its place stands there in order."""
        self._instead[old] += (located(op, old.location) for op in new)

    def tile(
        self, old: Operation, name: str, type: nki.TensorType, collects: bool = False
    ) -> nki.View:
        """A tile that `collects` is read only after all its writers, wherever those stand."""
        self.put(old, alloc := new_tile(type, name))
        if collects:
            self._collecting.add(alloc.tensor)
        return nki.View.whole(alloc.tensor)

    def listed(self) -> list[Operation]:
        return [new for op in self.ops for new in self._instead.get(op, [op])]

    def keep_if_faster(self, listed: Sequence[Operation] | None = None) -> bool:
        """By a DMA's time or more. `listed` is a revision of what `listed()` gives."""
        if not self._instead:
            return False
        listed = listed or self.listed()
        ordered = self._ordered(listed)
        is_kept = False
        if ordered is not None and (is_kept := self._pays(ordered)):
            adopt(self._block, [*ordered, *self._rest])
        for op in dict.fromkeys([*self.listed(), *listed]):
            if op.parent is None:
                op.drop_all_references()
        return is_kept

    def _pays(self, ops: Sequence[Operation]) -> bool:
        timing, rest = self._target.timing, self._rest
        if self._is_priced:
            before, after = (timeline(o, timing, keep_unused=True).ns for o in (self.ops, ops))
            if before - after < timing.direct_issue_ns:
                return False
        return overfilled(self._target, [*self.ops, *rest], [*ops, *rest]) is None

    def _ordered(self, listed: Sequence[Operation]) -> list[Operation] | None:
        """What a collecting tile needs moves up in front of its readers."""
        steps = [Step.of(op) for op in listed]
        writers: dict[SSAValue, set[int]] = defaultdict(set)
        readers: list[tuple[int, SSAValue]] = []
        for position, step in enumerate(steps):
            others = list[nki.Access]()
            for access in step.accesses:
                if isinstance(view := access.target, nki.View) and view.tensor in self._collecting:
                    if access.effect is nki.Effect.READ:
                        readers.append((position, view.tensor))
                        continue
                    writers[view.tensor].add(position)
                others.append(access)
            step.accesses = others
        before = [edges.predecessors for edges in dependences(steps)]
        for position, tile in readers:
            before[position] |= writers[tile]
        for position, defining in enumerate(definitions(listed)):
            before[position] |= defining
        order = hoisting_order(before, range(len(listed)))
        return None if order is None else [listed[position] for position in order]
