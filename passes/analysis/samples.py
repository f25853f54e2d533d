"""What a kernel's tiles hold on its sample inputs. This may inform prices, and nothing else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.liveness import live_steps
from gpsimd_compiler.sim.interpreter.probes import run_probing
from gpsimd_compiler.steps import step

Samples = Callable[[str], NDArray[Any] | None]
"""The values of a parameter, if there are any."""

_SAMPLES = WeakKeyDictionary[nki.KernelOp, Samples]()
"""Beside the IR and not in it, since an input may be gigabytes."""


def give_samples(kernel: nki.KernelOp, samples: Samples) -> None:
    _SAMPLES[kernel] = samples


def observe(
    kernel: nki.KernelOp, points: Sequence[tuple[Operation, nki.View]]
) -> list[NDArray[Any]] | None:
    """What each view holds just before its op, as rows and lanes. None without usable samples.

    The ops are in the kernel's own body. Only what leads to the views is run.
    """
    if (samples := _SAMPLES.get(kernel)) is None:
        return None
    numbers: dict[Operation, list[int]] = defaultdict(list)
    for number, (op, _) in enumerate(points):
        numbers[op].append(number)
    ops = irregular.standing_ops(kernel)
    order = [number for op in ops for number in numbers.get(op, ())]
    program = _needed(
        [each for op in ops for each in (*(points[n][1] for n in numbers.get(op, ())), op)]
    )
    used, parameters = _used(program), dict[SSAValue, NDArray[Any]]()
    for name, tensor in kernel.tensors.items():
        if tensor in used:
            if (array := samples(name)) is None:
                return None
            parameters[tensor] = array
    try:
        with step("profile"):
            found = dict(zip(order, run_probing(kernel, program, parameters), strict=True))
    except (CheckError, InputError):
        return None
    return [found[number] for number in range(len(points))]


def _used(program: Sequence[Operation | nki.View]) -> set[SSAValue]:
    ops = (inner for op in program if isinstance(op, Operation) for inner in op.walk())
    views = (view for view in program if isinstance(view, nki.View))
    return {operand for op in ops for operand in op.operands} | {view.tensor for view in views}


def _needed(program: Sequence[Operation | nki.View]) -> list[Operation | nki.View]:
    steps = [
        Step([nki.Access("probe", each, nki.Effect.READ)])
        if isinstance(each, nki.View)
        else Step.of(each)
        for each in program
    ]
    live = live_steps([isinstance(each, nki.View) for each in program], dependences(steps))
    used = _used([program[position] for position in live])
    return [
        each
        for position, each in enumerate(program)
        if position in live or (isinstance(each, Operation) and not used.isdisjoint(each.results))
    ]
