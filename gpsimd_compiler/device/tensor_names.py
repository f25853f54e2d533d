"""What a NEFF calls a kernel's arguments and results, since runners take them by those names."""

from __future__ import annotations

from dataclasses import dataclass

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.neff.summary import Info
from gpsimd_compiler.sim.interpreter.steps import written_by

_ALIASED = ".must_alias_input"
"""Ends the name of an input that is written in place. Its output has the bare name."""


def written_arguments(kernel: nki.KernelOp) -> list[str]:
    written = {view.tensor for view in written_by(kernel) if isinstance(view, nki.View)}
    return [name for name, tensor in kernel.tensors.items() if tensor in written]


@dataclass(frozen=True)
class TensorNames:
    inputs: dict[str, str]
    """By argument. One that the NEFF has dropped is missing."""
    returned: list[str]
    written: dict[str, str]
    """By argument: the output that shows it afterwards, if there is one."""

    @staticmethod
    def of(kernel: nki.KernelOp, neff: Info) -> TensorNames:
        ins = {name for subgraph in neff.subgraphs for name in subgraph.inputs}
        outs = {name for subgraph in neff.subgraphs for name in subgraph.outputs}
        inputs = {
            name: found
            for name in kernel.tensors
            for found in (name, name + _ALIASED)
            if found in ins
        }
        arguments = {nki.View.whole(tensor): name for name, tensor in kernel.tensors.items()}
        returned = [
            arguments[view] if arguments.get(view) in outs else f"output_{number}"
            for number, view in enumerate(kernel.returned)
        ]
        shown = {name: name for name in outs} | {
            arguments[view]: output
            for view, output in zip(kernel.returned, returned, strict=True)
            if view in arguments
        }
        written = {name: shown[name] for name in written_arguments(kernel) if name in shown}
        return TensorNames(inputs, returned, written)
