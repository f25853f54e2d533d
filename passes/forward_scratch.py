from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.dialects.nki.schedule import is_pinned
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Read, Step, dependences
from gpsimd_compiler.passes.analysis.footprints import first_partition, places_tiles
from gpsimd_compiler.passes.analysis.liveness import is_harmless, live_steps, overfilled
from gpsimd_compiler.passes.analysis.stored_elements import ELSEWHERE, stored_elements
from gpsimd_compiler.passes.editing.call_sites import is_idiom_call, new_tile, set_body, tile_copy
from gpsimd_compiler.passes.editing.remarks import GENERATED


def _stored_part(store: Operation, load: nki.InstructionOp) -> nki.View | None:
    """The columns of the store's tile that the load gets, each row in its own partition."""
    dst, src = load.view("dst"), load.view("src")
    if (elements := stored_elements(store, src)) is None or (elements == ELSEWHERE).any():
        return None
    tile = cast(nki.InstructionOp, store).view("src")
    if dst.dtype != src.dtype or dst.dtype.is_opaque or not tile.is_dense:
        return None
    if any(v.buffer is not nki.Buffer.sbuf or first_partition(v) != 0 for v in (dst, tile)):
        return None
    first = int(elements[0, 0])
    expected = first + np.arange(dst.lanes) + tile.lanes * np.arange(dst.rows)[:, None]
    if first + dst.lanes > tile.lanes or not np.array_equal(elements.ravel(), expected.ravel()):
        return None
    return tile.first_rows(dst.rows).columns(first, dst.lanes)


def _is_scratch_store(op: Operation) -> bool:
    store = cast(nki.InstructionOp, op)
    is_own = isinstance(store.view("dst").tensor.owner, nki.AllocOp)
    return is_own and store.arguments["name"] is None and not is_pinned(store)


def _only_writer(read: Read) -> int | None:
    writer, *others = read.writers
    return None if others or writer == NOBODY else writer


def _generated(op: Operation, place: Operation) -> Operation:
    op.attributes[GENERATED] = UnitAttr()
    return located(op, place.location)


def _forward(kernel: nki.KernelOp) -> None:
    ops = list(kernel.body.ops)
    edges = dependences([Step.of(op) for op in ops])
    instead, stores, loads = [[op] for op in ops], set[int](), set[int]()
    for step in sorted(live_steps([*map(is_idiom_call, ops)], edges)):
        if not nki.is_instruction(ops[step], "dma_copy") or not is_harmless(ops[step]):
            continue
        load, store = cast(nki.InstructionOp, ops[step]), _only_writer(edges[step].read("src"))
        if store is None or (part := _stored_part(ops[store], load)) is None:
            continue
        # The stored tile may be reused before the load, so its columns wait in one of their own.
        alloc = new_tile(nki.TensorType.of(part.dtype, part.shape), "forwarded")
        kept = nki.View.whole(alloc.tensor)
        instead[store] += [_generated(op, ops[store]) for op in (alloc, tile_copy(kept, part))]
        instead[step] = [_generated(tile_copy(load.view("dst"), kept), load)]
        stores.add(store)
        loads.add(step)
    if not loads:
        return
    still_read = {w for step, e in enumerate(edges) if step not in loads for w in e.after_writes}
    for store in stores - still_read:
        if _is_scratch_store(ops[store]):
            instead[store].remove(ops[store])
    forwarded = [op for each in instead for op in each]
    if overfilled(target_of(kernel), ops, forwarded) is None:
        set_body(kernel, forwarded)
        return
    for op in forwarded:
        if op.parent is None:
            op.drop_all_references()


@dataclass(frozen=True)
class ForwardScratch(ModulePass):
    """Keeps in SBUF what a kernel stores to HBM only to load it again for an idiom's call.

    The load becomes a copy between tiles. The store goes too, unless something else reads it, or
    its tensor is an argument or a result.

    Preconditions: idioms are calls, as after `select-idioms`.

    Limits: a load takes adjacent columns of one stored tile, from its first row on and in the same
    type. Nothing is forwarded if the tiles would then not fit SBUF, or are placed by hand.
    """

    name = "forward-scratch"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            has_calls = any(map(is_idiom_call, kernel.body.ops))
            if has_calls and kernel.core is None and not places_tiles(kernel):
                _forward(kernel)
