"""The operators for idioms. Each module here builds a few for one op, and the fastest is used."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from importlib import import_module
from typing import Any

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.operator_cycles import OperatorCost, estimate
from gpsimd_compiler.passes.operators.code import DoesNotFit
from gpsimd_compiler.target import Target

_Candidates = Callable[[Any, Target], Iterable[gpsimd.OperatorOp]]
_MOST_REMEMBERED = 256

_costs: dict[Hashable, OperatorCost] = {}


def fastest_operator(idiom: irregular.IdiomOp) -> tuple[gpsimd.OperatorOp, OperatorCost]:
    """The module with the op's name has `candidates(op, target)`, which may raise `DoesNotFit`."""
    candidates: _Candidates = import_module(f"{__name__}.{idiom.name.split('.')[1]}").candidates
    target = target_of(idiom)
    stack = target.limits.stack_bytes
    fitting = [
        (operator, estimate(operator, target))
        for operator in candidates(idiom, target)
        if operator.stack_bytes + target.frame_bytes <= stack
    ]
    if not fitting:
        raise DoesNotFit(f"its buffers would not fit a core's {stack} bytes of stack")
    return min(fitting, key=lambda pair: pair[1].ns)


def idiom_cost(idiom: irregular.IdiomOp) -> OperatorCost:
    if (key := (idiom.function, target_of(idiom))) not in _costs:
        if len(_costs) >= _MOST_REMEMBERED:
            _costs.clear()
        _costs[key] = fastest_operator(idiom)[1]
    return _costs[key]
