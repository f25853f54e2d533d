"""Trying other instructions in the place of some DMAs, and keeping them if the kernel is faster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.dependences import (
    NOBODY,
    Edges,
    Read,
    Step,
    dependences,
    tensors_written,
)
from gpsimd_compiler.passes.analysis.liveness import live_steps, writes_only_tiles
from gpsimd_compiler.passes.analysis.ordering import definitions, hoisting_order
from gpsimd_compiler.passes.analysis.outline import adopt
from gpsimd_compiler.passes.analysis.pricing import LEAST_SHARE, overfill
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.editing.call_sites import new_tile
from gpsimd_compiler.passes.editing.remarks import Objection
from gpsimd_compiler.passes.select_regions import Offload

MOST_TRIALS = 4
"""For one pass and kernel. Each runs the model, so this keeps a pass linear in the length."""


def has_generated_call(kernel: nki.KernelOp) -> bool:
    module = cast(ModuleOp, kernel.parent_op())
    generated = {op.symbol for op in (*irregular.maps(module), *irregular.idioms(module))}
    return any(isinstance(op, gpsimd.CallOp) and op.callee in generated for op in kernel.body.ops)


def lone_kernels(module: ModuleOp) -> Iterator[nki.KernelOp]:
    """In a launch on two cores, the other core may touch a tensor at any time."""
    return (kernel for kernel in nki.kernels(module) if kernel.core is None)


def rewritten_kernels(module: ModuleOp, offload: Offload) -> Iterable[nki.KernelOp]:
    """A kernel with no generated call stays as the user wrote it."""
    return filter(has_generated_call, lone_kernels(module)) if offload != "never" else ()


def _is_unwritten(op: Operation, read: Read) -> bool:
    if NOBODY not in read.writers or not isinstance(read.view.tensor.owner, nki.AllocOp):
        return False
    if read.parameter == "dst" and nki.is_instruction(op, "nc_matmul"):
        # The first matmul into a tile overwrites it, unless it is told to add.
        return bool(cast(nki.InstructionOp, op).arguments["accumulate"])
    return True


class Trial:
    """The kernel does not change until `finish`. That or `release` must be called at the end.

    It covers the ops up to the first call or loop after all candidates, since a long kernel's dense
    work takes far more time to model than these DMAs.
    """

    def __init__(
        self, kernel: nki.KernelOp, candidates: Container[Operation], offload: Offload
    ) -> None:
        self._is_priced = offload != "always"
        self._kernel, self._timing = kernel, target_of(kernel).timing
        ops = list(kernel.body.ops)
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
        roots = [
            not writes_only_tiles(op) or not later.isdisjoint(tensors_written(op))
            for op in self.ops
        ]
        return {self.ops[step] for step in live_steps(roots, self.edges)}

    @cached_property
    def spoiled(self) -> set[Operation]:
        """The ops that may read bytes which nothing has written, or results that come from such.

        The warning `undefined-read` errs the other way, and finds only those that certainly do.
        """
        found: set[int] = set()
        for step, (op, own) in enumerate(zip(self.ops, self.edges, strict=True)):
            if own.after_writes & found or any(_is_unwritten(op, read) for read in own.reads):
                found.add(step)
        return {self.ops[step] for step in found}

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

    def finish(self, listed: Sequence[Operation] | None = None) -> Objection | None:
        """Changes the kernel, or says why not. `listed` is a revision of what `listed()` gives."""
        if not self._instead:
            return None
        listed = listed or self.listed()
        if (ordered := self._ordered(listed)) is None:
            objection = Objection(
                "tiles are reused in such a way that no point is right for a call"
            )
        elif (objection := self._objection(ordered)) is None:
            adopt(self._kernel.body.block, [*ordered, *self._rest])
        self.release(listed)
        return objection

    def release(self, listed: Sequence[Operation] = ()) -> None:
        """Ends the trial. The ops that did not enter the kernel let go of its tensors."""
        for op in dict.fromkeys([*self.listed(), *listed]):
            if op.parent is None:
                op.drop_all_references()

    def _objection(self, ops: Sequence[Operation]) -> Objection | None:
        if self._is_priced:
            before, after = self._ns(self.ops), self._ns(ops)
            if before - after < self._least_gain_ns():
                what = "the kernel's first part" if self._rest else "the whole kernel"
                return Objection(
                    f"with a call {what} could take {after / 1000:.1f} us, "
                    f"and it takes {before / 1000:.1f} without",
                    "--offload always",
                )
        reason = overfill(self._kernel, [*self.ops, *self._rest], [*ops, *self._rest])
        return None if reason is None else Objection(reason)

    def _ns(self, ops: Sequence[Operation]) -> float:
        return timeline(ops, self._timing, keep_unused=True).ns

    def _least_gain_ns(self) -> float:
        """A DMA's time. A kernel's first call must also save the share that any other must."""
        if has_generated_call(self._kernel):
            return self._timing.direct_issue_ns
        return max(self._timing.direct_issue_ns, LEAST_SHARE * self._ns([*self.ops, *self._rest]))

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
