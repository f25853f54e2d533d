"""A launch on two cores: one `nki.kernel` for each, in order, marked with its `core`.

Their parameters are the same tensors, and so are their allocations in `shared_hbm`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.nki.allocations import AllocOp
from gpsimd_compiler.dialects.nki.kernel import KernelOp, kernels
from gpsimd_compiler.dialects.nki.storage import Buffer

BARRIERS = ("core_barrier", "sendrecv")
"""Each orders all that either core did before it against all that comes after it."""

SharedName: TypeAlias = tuple[str, int]
"""A label, or "" for none, and how many allocations had it before. A parameter has its name, -1."""


def launches(module: ModuleOp) -> list[list[KernelOp]]:
    """The module's kernels, with the programs of one launch together."""
    found: list[list[KernelOp]] = []
    for kernel in kernels(module):
        if not kernel.core:
            found.append([])
        found[-1].append(kernel)
    return found


def programs_with(first: KernelOp) -> list[KernelOp]:
    """The launch that begins with this program."""
    second = first.next_op
    return [first, second] if first.core == 0 and isinstance(second, KernelOp) else [first]


def shared_tensors(programs: Sequence[KernelOp]) -> dict[SSAValue, SharedName]:
    """The tensors that all cores see. Those with equal names are the same memory."""
    names: dict[SSAValue, SharedName] = {}
    first: dict[SharedName, AllocOp] = {}
    for program in programs:
        names.update((tensor, (name, -1)) for name, tensor in program.tensors.items())
        seen = Counter[str]()
        for op in program.walk():
            if not isinstance(op, AllocOp) or op.tensor.type.buffer is not Buffer.shared_hbm:
                continue
            label = "" if op.label is None else op.label.data
            names[op.tensor] = name = (label, seen[label])
            seen[label] += 1
            _expect_alike(first.setdefault(name, op), op)
    return names


def _expect_alike(first: AllocOp, second: AllocOp) -> None:
    if (expected := first.tensor.type) != (found := second.tensor.type):
        raise InputError(
            "expected both cores to allocate the same tensors in shared_hbm, found "
            f"{expected.dtype}{list(expected.shape)} on core 0 "
            f"and {found.dtype}{list(found.shape)} on core 1",
            where=source_line(second),
            fix="allocate them on both cores in the same order, or give each a name=",
        )
