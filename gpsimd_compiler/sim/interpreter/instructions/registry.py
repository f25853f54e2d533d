"""The functions that evaluate instructions, by name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from gpsimd_compiler.dialects.nki import InstructionOp
from gpsimd_compiler.sim.interpreter.machine import Machine

_Function = TypeVar("_Function", bound=Callable[..., None])


class Evaluator(NamedTuple):
    function: Callable[..., None]
    parameters: tuple[str, ...]
    in_place: bool

    def bound(
        self, op: InstructionOp, arguments: Mapping[str, object]
    ) -> Callable[[Machine], None]:
        wanted = {
            name: arguments[name] if name in arguments else getattr(op, name)
            for name in self.parameters
        }
        return partial(self.function, **wanted)


EVALUATORS: dict[str, Evaluator] = {}


def evaluator(function: _Function, *, in_place: bool = False) -> _Function:
    """Registers a function for the instruction of its name.

    It takes the machine, then whichever of the instruction's parameters it needs, under their NKI
    names, or any property of `InstructionOp`. Views arrive as `Operand`s.
    """
    parameters = tuple(inspect.signature(function).parameters)[1:]
    EVALUATORS[function.__name__] = Evaluator(function, parameters, in_place)
    return function


def in_place_evaluator(function: _Function) -> _Function:
    """For an instruction whose sources may overlap its destination in any way."""
    return evaluator(function, in_place=True)
