from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Step, dependences
from gpsimd_compiler.passes.analysis.liveness import BufferUse, sbuf_budget
from gpsimd_compiler.passes.analysis.outline import COPY_IN, COPY_OUT, adopt
from gpsimd_compiler.passes.editing.joined_copies import with_joined_copies
from gpsimd_compiler.passes.editing.reused_tiles import redirect


def _views(op: nki.ArgumentsOp, tile: SSAValue) -> list[tuple[nki.View, nki.Effect]]:
    accesses = ((access.target, access.effect) for access in op.accesses())
    return [
        (view, effect)
        for view, effect in accesses
        if isinstance(view, nki.View) and view.tensor is tile
    ]


def _moved(view: nki.View, place: nki.View) -> nki.View:
    """The same bytes of `place` as the view is of its own tile."""
    size, width = view.dtype.size, place.storage.partition_bytes
    start = view.first_partition * width + place.partition_offset + view.partition_offset
    pattern = ((width // size, view.rows), *view.pattern[1:])
    return replace(view, tensor=place.tensor, offset=start // size, pattern=pattern)


def _opening(tile: SSAValue) -> list[Operation]:
    """The allocation of a call's input, and the fills that pad it."""
    fills = [use.operation for use in tile.uses if nki.is_instruction(use.operation, "memset")]
    return [cast(Operation, tile.owner), *fills]


def _certain(op: Operation) -> Step:
    """The op without the writes that may not happen, such as those of a predicated copy."""
    accesses = Step.of(op).accesses
    return Step(
        [
            access
            for access in accesses
            if access.effect is not nki.Effect.UPDATE
            and isinstance(access.target, nki.View)
            and access.target.index is None
        ]
    )


def _join_neighbours(kernel: nki.KernelOp) -> None:
    """Columns that are copied one by one may add up to a whole tile."""
    ops = list(kernel.body.ops)
    marked = (op for op in ops if COPY_IN in op.attributes or COPY_OUT in op.attributes)
    copies = [op for op in marked if isinstance(op, nki.InstructionOp)]
    if (joined := with_joined_copies(ops, copies, dense_only=True)) is not None:
        adopt(kernel.body.block, joined)


class _Coalescer:
    def __init__(self, kernel: nki.KernelOp) -> None:
        self._block = kernel.body.block
        self._ops = list(self._block.ops)
        self._position: dict[Operation, float] = {op: step for step, op in enumerate(self._ops)}
        inputs = {op.operands[0] for op in self._ops if COPY_IN in op.attributes}
        self._openings = {t: sorted(_opening(t), key=self._position.__getitem__) for t in inputs}
        self._sbuf = BufferUse(self._ops)
        self._limit = max(sbuf_budget(target_of(kernel)), self._sbuf.peak)

    def run(self) -> None:
        steps = [_certain(op) for op in self._ops]
        for op, edges in zip(self._ops, dependences(steps), strict=True):
            if not isinstance(op, nki.InstructionOp):
                continue
            if COPY_IN in op.attributes and NOBODY not in edges.read("src").writers:
                self._coalesce(op, own=op.view("src"), place=op.view("dst"), is_input=True)
            elif COPY_OUT in op.attributes:
                self._coalesce(op, own=op.view("dst"), place=op.view("src"), is_input=False)

    def _coalesce(self, copy: Operation, own: nki.View, place: nki.View, is_input: bool) -> None:
        alloc = own.tensor.owner
        if not isinstance(alloc, nki.AllocOp) or alloc.properties or own.dtype != place.dtype:
            return
        fills_rows = own.offset == 0 and own.lanes * own.dtype.size == own.storage.partition_bytes
        users = sorted(
            {use.operation for use in own.tensor.uses} - {copy},
            key=lambda op: self._position.get(op, -1),
        )
        if not (fills_rows and own.is_dense) or not all(
            self._may_share(user, copy, own, place, is_input) for user in users
        ):
            return
        if not self._sbuf.try_folding(own.tensor, place.tensor, self._limit):
            return
        if is_input and users:
            self._hoist_tile(place.tensor, users[0])
        self._block.erase_op(copy)
        for user in users:
            assert isinstance(user, nki.InstructionOp)
            redirect(user, own.tensor, lambda view: _moved(view, place))
        self._block.erase_op(alloc)

    def _may_share(
        self, user: Operation, copy: Operation, own: nki.View, place: nki.View, is_input: bool
    ) -> bool:
        if not isinstance(user, nki.InstructionOp) or user not in self._position:
            return False
        is_later = self._position[user] > self._position[copy]
        for view, effect in _views(user, own.tensor):
            is_aligned = all(
                count % view.dtype.size == 0
                for count in (place.partition_offset, place.storage.partition_bytes)
            )
            if (
                not is_aligned
                or view.index is not None
                or view.first_partition + view.rows > own.rows
            ):
                return False
            if (is_later and nki.Effect.WRITE in effect) if is_input else not is_later:
                return False
        return True

    def _hoist_tile(self, tile: SSAValue, before: Operation) -> None:
        """Moves the allocation and the padding of a call's input in front of a new writer."""
        for op in self._openings[tile]:
            if self._position[op] > self._position[before]:
                op.detach()
                self._block.insert_op_before(op, before)
                self._position[op] = self._position[before] - 0.5


@dataclass(frozen=True)
class CoalesceTiles(ModulePass):
    """Has producers write straight into a call's input, and consumers read its output in place.

    Copies of neighbouring columns are joined first.

    Preconditions: calls as `insert-calls` leaves them. A tile takes the place of its copy if the
    copy covers all of it that is ever used and it has no name or address. An input must be wholly
    written before the copy and not after it; an output must not be used before the copy. The call's
    tile then lives as long as both did, and SBUF must have room for that.

    Limits: tiles that a run-time loop or another call uses keep their copies.
    """

    name = "coalesce-tiles"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            if any(COPY_OUT in inner.attributes for inner in kernel.body.ops):
                _join_neighbours(kernel)
                _Coalescer(kernel).run()
