"""What each idiom means, in NumPy. The module with an op's name has its `run(op, ins, outs)`."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.sim.ir.scalars import Array


def run_idiom(op: irregular.IdiomOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    """Fills `outs` from `ins`, which are the (partitions, elements) tiles as unsigned bits."""
    import_module(f"{__name__}.{op.name.split('.')[1]}").run(op, ins, outs)
