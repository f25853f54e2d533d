"""How long the interpreter takes for a kernel, in units that are the same on every machine."""

from __future__ import annotations

from gpsimd_compiler.dialects import nki

# A unit is about a nanosecond.
_INSTRUCTION = 30_000
_FOR_EACH_ELEMENT = {"activation": 8, "activate2": 8, "activation_reduce": 8, "exponential": 8}
_PRODUCTS_IN_A_UNIT = 20


def work_of(kernel: nki.KernelOp) -> int:
    """A rough figure, in which the body of a run-time loop counts once."""
    return sum(_work(op) for op in kernel.walk() if isinstance(op, nki.InstructionOp))


def _work(op: nki.InstructionOp) -> int:
    views = [view for _, view, _ in op.accesses() if isinstance(view, nki.View)]
    if op.instruction == "nc_matmul":
        products = op.view("dst").size * op.view("stationary").rows
        return _INSTRUCTION + products // _PRODUCTS_IN_A_UNIT
    elements = max((view.rows * view.lanes for view in views), default=0)
    return _INSTRUCTION + elements * _FOR_EACH_ELEMENT.get(op.instruction, 1)
