"""Which instructions matter, and how much of SBUF their tiles hold at once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.dependences import Edges
from gpsimd_compiler.target import TRN3


def writes_only_tiles(op: Operation) -> bool:
    if not isinstance(op, nki.InstructionOp) or op.uses_hidden_state:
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
            live |= {step, *edges[step].after_writes}
    return live


def peak_sbuf_bytes(ops: Sequence[Operation]) -> int:
    """The most bytes of a partition in use, if a tile lives from its first use to its last."""
    spans: dict[SSAValue, tuple[int, int]] = {}
    for position, op in enumerate(ops):
        for tensor in (operand for inner in op.walk() for operand in inner.operands):
            spans[tensor] = (spans.get(tensor, (position,))[0], position)
    changes = [0] * (len(ops) + 1)
    for tensor, (first, last) in spans.items():
        storage = tensor.type
        if isinstance(storage, nki.TensorType) and storage.buffer is nki.Buffer.sbuf:
            size = -(-storage.partition_bytes // TRN3.tile_alignment) * TRN3.tile_alignment
            changes[first] += size
            changes[last + 1] -= size
    return max(accumulate(changes))
