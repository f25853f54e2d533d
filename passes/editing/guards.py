"""The copies that never happen, which keep a call's tiles in use: making and finding them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import tensors_written
from gpsimd_compiler.passes.analysis.liveness import is_harmless
from gpsimd_compiler.passes.editing.call_sites import new_tile


def keep_inputs_alive(call: gpsimd.CallOp) -> Iterator[Operation]:
    """Reads each input once more after the call, in a copy that never happens.

    To NKI's allocator an input is dead once its markers have run, which is before the outputs
    are written, so it could give both the same memory.
    """
    return idle_copies(call.ins, into=call.outs[0])


def idle_copies(tiles: Sequence[nki.View], into: nki.View) -> Iterator[Operation]:
    """Ops that count as reading each tile and writing `into`, and do neither."""
    never = new_tile(nki.TensorType.of(DType.uint8, (1, 1)), "never")
    yield never
    yield nki.instruction("memset", dst=(predicate := nki.View.whole(never.tensor)), value=0)
    for tile in tiles:
        dst, src = into, tile
        if dst.dtype != src.dtype:
            dst, src = dst.reinterpreted(DType.uint8), src.reinterpreted(DType.uint8)
        dst, src = (view.first_rows(1).columns(0, 1) for view in (dst, src))
        yield nki.instruction("tensor_copy_predicated", dst=dst, src=src, predicate=predicate)


def guarded_tile(op: Operation) -> SSAValue | None:
    """The destination of one of `idle_copies`, whose predicate is only ever cleared."""
    if not nki.is_instruction(op, "tensor_copy_predicated"):
        return None
    copy = cast(nki.InstructionOp, op)
    never = copy.view("predicate")
    users = (use.operation for use in never.tensor.uses)
    writers = [user for user in users if never.tensor in tensors_written(user)]
    is_cleared = never.storage.bytes == 1 and len(writers) == 1 and clears(writers[0])
    is_plain = not copy.arguments["reverse_pred"] and is_harmless(copy)
    return copy.view("dst").tensor if is_cleared and is_plain else None


def clears(op: Operation) -> bool:
    is_fill = nki.is_instruction(op, "memset")
    return is_fill and repr(cast(nki.InstructionOp, op).arguments["value"]) == "0"
