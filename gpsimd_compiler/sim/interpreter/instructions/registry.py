"""The functions that evaluate instructions, by name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from gpsimd_compiler.dialects.nki import InstructionOp, View
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified

_Function = TypeVar("_Function", bound=Callable[..., None])


class Evaluator(NamedTuple):
    function: Callable[..., None]
    parameters: tuple[str, ...]
    in_place: bool

    def bound(
        self, op: InstructionOp, arguments: Mapping[str, object]
    ) -> Callable[[Machine], None]:
        if _computes_on_packed(op):
            return _refuse_packed
        wanted = {
            name: arguments[name] if name in arguments else getattr(op, name)
            for name in self.parameters
        }
        return partial(self.function, **wanted)


EVALUATORS: dict[str, Evaluator] = {}

_MOVES = frozenset(
    {"dma_copy", "dma_transpose", "memset", "tensor_copy", "tensor_copy_predicated", "nc_transpose"}
    | {"nc_n_gather", "local_gather", "nc_stream_shuffle", "device_print"}
    | {"sendrecv", "core_barrier"}
)
_SELECTORS = ("predicate", "indices", "index")


def _computes_on_packed(op: InstructionOp) -> bool:
    """Packed elements are held as integers, which they must not be taken for."""
    dtypes = {
        access.target.dtype
        for access in op.accesses()
        if isinstance(access.target, View) and not access.parameter.endswith(_SELECTORS)
    }
    is_move = len(dtypes) == 1 and op.instruction in _MOVES
    return not is_move and any(dtype.is_packed for dtype in dtypes)


def _refuse_packed(_machine: Machine) -> None:
    raise Unspecified("a packed type is converted or computed on")


def not_evaluated(op: InstructionOp) -> str:
    """Why an instruction that has no evaluator leaves its results undefined."""
    if op.SIGNATURE.module == "nki.collectives":
        return "it is not evaluated, since its results depend on other ranks"
    if op.SIGNATURE.stateful:
        return "it is not evaluated, since the device's random numbers cannot be reproduced"
    return "it is not evaluated"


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
