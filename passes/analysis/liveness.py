"""Which instructions matter, and how much of SBUF and PSUM their tiles hold at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.schedule import is_pinned
from gpsimd_compiler.passes.analysis.dependences import Edges, Step, dependences
from gpsimd_compiler.target import TRN3, Target


def sbuf_budget(target: Target) -> int:
    """What a partition has for tiles, beside the scratch words that calls need."""
    return target.limits.sbuf_bytes - 4 * target.scratch_words


def writes_only_tiles(op: Operation) -> bool:
    if not isinstance(op, nki.InstructionOp) or op.uses_hidden_state or is_pinned(op):
        return False
    written = [access.target for access in op.accesses() if nki.Effect.WRITE in access.effect]
    return all(isinstance(view, nki.View) and view.buffer.on_chip for view in written)


def is_harmless(op: Operation) -> bool:
    """Whether it may go if nothing reads its result: it has no name and no index to be wrong."""
    if not isinstance(op, nki.InstructionOp) or not writes_only_tiles(op):
        return False
    is_indexed = any(access.parameter.endswith(("index", "indices")) for access in op.accesses())
    return not is_indexed and op.arguments["name"] is None


def live_steps(roots: Sequence[bool], edges: Sequence[Edges]) -> set[int]:
    """The steps that are roots, or whose results reach one."""
    live: set[int] = set()
    for step in reversed(range(len(roots))):
        if roots[step] or step in live:
            live.add(step)
            live |= edges[step].after_writes
    return live


def used_ops(ops: Sequence[Operation]) -> list[Operation]:
    """Without the harmless ones whose results go nowhere, and the tiles that only those used."""
    live = live_steps([not is_harmless(op) for op in ops], dependences([Step.of(op) for op in ops]))
    kept = [op for step, op in enumerate(ops) if step in live]
    used = {operand for op in kept for inner in op.walk() for operand in inner.operands}
    storage = (nki.AllocOp, nki.ConstantOp, nki.RegisterAllocOp)
    return [op for op in kept if not isinstance(op, storage) or op.results[0] in used]


def allocated_bytes(tile: nki.TensorType) -> int:
    """What it takes of a partition."""
    unit = TRN3.tile_alignment if tile.buffer is nki.Buffer.sbuf else TRN3.psum_bank_bytes
    return -(-tile.partition_bytes // unit) * unit


class BufferUse:
    """The bytes of a partition in use at each op, if a tile lives from first use to last."""

    def __init__(self, ops: Sequence[Operation], buffer: nki.Buffer = nki.Buffer.sbuf) -> None:
        self._buffer = buffer
        self._spans: dict[SSAValue, range] = {}
        for position, op in enumerate(ops):
            for tensor in (operand for inner in op.walk() for operand in inner.operands):
                first = self._spans[tensor].start if tensor in self._spans else position
                self._spans[tensor] = range(first, position + 1)
        changes = [0] * (len(ops) + 1)
        for tensor, span in self._spans.items():
            changes[span.start] += (size := self._size(tensor))
            changes[span.stop] -= size
        self._bytes = np.cumsum(changes)

    def _size(self, tensor: SSAValue) -> int:
        storage = tensor.type
        if not isinstance(storage, nki.TensorType) or storage.buffer is not self._buffer:
            return 0
        return allocated_bytes(storage)

    @property
    def peak(self) -> int:
        return int(self._bytes.max())

    def try_folding(self, tile: SSAValue, into: SSAValue, limit: int) -> bool:
        """Accounts for `into` taking over all uses of `tile`, unless that would pass `limit`."""
        gone, old = self._spans[tile], self._spans[into]
        new = range(min(gone.start, old.start), max(gone.stop, old.stop))
        after = self._bytes.copy()
        for span, tensor, sign in ((gone, tile, -1), (old, into, -1), (new, into, 1)):
            after[span.start : span.stop] += sign * self._size(tensor)
        if after.max() > limit:
            return False
        self._bytes, self._spans[into] = after, new
        return True


def peak_sbuf_bytes(ops: Sequence[Operation]) -> int:
    return BufferUse(ops).peak


def overfilled(
    target: Target, original: Sequence[Operation], ops: Sequence[Operation]
) -> nki.Buffer | None:
    """The buffer that the tiles of `ops` do not fit, unless the original's needed as much."""
    limits = target.limits
    for buffer, budget, before in (
        (nki.Buffer.sbuf, sbuf_budget(target), limits.sbuf_bytes),
        (nki.Buffer.psum, limits.psum_bytes, limits.psum_bytes),
    ):
        excess = BufferUse(ops, buffer).peak - budget
        if excess > 0 and excess > BufferUse(original, buffer).peak - before:
            return buffer
    return None
