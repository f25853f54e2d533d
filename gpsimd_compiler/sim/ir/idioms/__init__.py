"""What each idiom means, in NumPy. The module with an op's name has its `run(op, ins, outs)`."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.sim.ir.scalars import Array


def run_idiom(
    op: irregular.IdiomOp, ins: Sequence[Array], outs: Sequence[Array], hbm: Sequence[Array] = ()
) -> None:
    """Fills `outs` from `ins`, which are the (partitions, elements) tiles as unsigned bits.

    An idiom that reads HBM finds the mapped tensors, flat, after its own inputs.
    """
    reads_hbm = isinstance(op, irregular.AccumulateOp)
    ins = [*ins, *hbm] if reads_hbm else ins
    import_module(f"{__name__}.{op.name.split('.')[1]}").run(op, ins, outs)
