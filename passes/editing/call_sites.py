"""What every pass that puts a call into a kernel needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePath
from typing import cast

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.passes.analysis.liveness import used_ops
from gpsimd_compiler.passes.editing.remarks import GENERATED
from gpsimd_compiler.target import TRN3


def new_tile(type: nki.TensorType, name: str) -> nki.AllocOp:
    op = nki.AllocOp(type)
    op.tensor.name_hint = name
    return op


def tile_copy(dst: nki.View, src: nki.View) -> nki.InstructionOp:
    """On the Vector Engine where it can be, and else a DMA.

    AWS's architecture guide lets that engine move up to 64 partitions between halves, and up to 32
    between quadrants ("Cross-Partition Connectivity"). AWS's library does so with `tensor_copy`.
    """
    if dst.rows == src.rows and all(
        TRN3.legal_start(first_partition(view), view.rows) for view in (dst, src)
    ):
        # The Scalar Engine, which the compiler might otherwise pick, is not known to keep all bits.
        return nki.instruction("tensor_copy", dst=dst, src=src, engine="vector")
    return nki.instruction("dma_copy", dst=dst, src=src)


def is_idiom_call(op: Operation) -> bool:
    return isinstance(op, gpsimd.CallOp) and GENERATED in op.attributes


def set_body(kernel: nki.KernelOp, ops: Sequence[Operation]) -> None:
    """Makes these ops the body, less those that only fed instructions that have gone."""
    block, wanted = kernel.body.block, used_ops(ops)
    everything = list(dict.fromkeys([*block.ops, *ops]))
    for op in list(block.ops):
        op.detach()
    block.add_ops(wanted)
    for op in everything:
        if op.parent is None:
            op.drop_all_references()


def symbols(module: ModuleOp) -> set[str]:
    """Those that the module defines or calls."""
    defined = (op.properties.get("sym_name") for op in module.ops)
    called = {op.callee for op in module.walk() if isinstance(op, gpsimd.CallOp)}
    return called | {name.data for name in defined if isinstance(name, StringAttr)}


def operator_names(kernel: nki.KernelOp) -> Iterator[str]:
    """Unused C identifiers made from the name of the kernel's file, or else of the kernel."""
    taken = symbols(cast(ModuleOp, kernel.parent_op()))
    source = next(filter(None, map(source_line, reversed(list(kernel.body.ops)))), None)
    stem = PurePath(source.file).stem if source is not None else kernel.sym_name.data
    stem = re.sub(r"[^A-Za-z0-9]+", "_", stem).strip("_")
    prefix = stem if stem[:1].isalpha() else f"op_{stem}".rstrip("_")
    return (name for number in count() if (name := f"{prefix}_{number}") not in taken)
