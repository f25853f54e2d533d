"""`nki.isa`: one recording function for each row of the instruction table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum, IntEnum
from typing import Any, cast

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter, Required, Signature
from gpsimd_compiler.dialects.nki.symbols import ENUMS
from gpsimd_compiler.dialects.nki.table import INSTRUCTIONS
from gpsimd_compiler.frontend.calls import bind, checked
from gpsimd_compiler.frontend.errors import describe
from gpsimd_compiler.frontend.recorder import recorder
from gpsimd_compiler.frontend.tensor import NkiTensor, VirtualRegister, as_tensor
from gpsimd_compiler.frontend.values import as_integer, as_literal, items_of, plain

ENUM_TYPES: Mapping[str, type[Enum]] = {
    name: cast(Any, Enum)(name, members, module="nki.isa") for name, members in ENUMS.items()
}


class nc_version(IntEnum):
    gen2 = 2
    gen3 = 3
    gen4 = 4


def record(instruction: str, /, *positional: object, **keywords: object) -> None:
    """Appends `nisa.<instruction>(*positional, **keywords)` to the trace."""
    signature, spelled = INSTRUCTIONS[instruction], f"nisa.{instruction}"
    names = [each.name for each in signature.parameters]
    required = [each.name for each in signature.parameters if each.default is Required.REQUIRED]
    given = bind(spelled, names, required, positional, keywords)
    arguments = as_arguments(signature, given, spelled)
    recorder().add(nki.instruction(instruction, **arguments), spelled)


def as_arguments(
    signature: Signature, given: Mapping[str, object], spelled: str
) -> dict[str, nki.Argument]:
    """The dialect's form of each value. The op's verifier judges whether its kind is right."""
    return {
        parameter.name: _as_argument(parameter, given[parameter.name], spelled)
        for parameter in signature.parameters
        if parameter.name in given
    }


def _as_argument(parameter: Parameter, value: object, spelled: str) -> nki.Argument:
    if isinstance(value, NkiTensor):
        return value.ir
    if isinstance(value, VirtualRegister):
        return value.value
    if value is None:
        return None
    what = f"'{parameter.name}' of {spelled}"
    if parameter.enum is not None:
        return _enum_name(parameter.enum, value, what)
    if parameter.kind is Kind.OPERATOR:
        return _operator_name(value, what)
    if Kind.TENSORS in parameter.kind and (items := items_of(value)) is not None:
        return [as_tensor(item, f"each item of {what}").ir for item in items]
    try:
        return as_literal(value)
    except TypeError as error:
        expected = "a tensor" if Kind.TENSOR in parameter.kind else "a constant"
        raise InputError(
            f"expected {expected} as {what}, found {describe(value)}",
            fix="check the order of the arguments; an array must be an argument of the kernel",
        ) from error


def _enum_name(enum: str, value: object, what: str) -> str:
    members = ENUMS[enum]
    if isinstance(value, Enum) and type(value).__name__ == enum and value.name in members:
        return value.name
    if type(raw := plain(value)) in (int, str):
        for name, number in members.items():
            if raw == number:
                return name
    raise InputError(
        f"expected a member of nisa.{enum} as {what}, found {describe(value)}",
        fix=f"use one of {', '.join(f'nisa.{enum}.{name}' for name in members)}",
    )


def _operator_name(value: object, what: str) -> str:
    if not isinstance(name := getattr(value, "__name__", None), str):
        raise InputError(
            f"expected an operator as {what}, found {describe(value)}",
            fix="pass a function of nki.language, such as nl.add, without calling it",
        )
    return name


def _recording(instruction: str) -> Callable[..., None]:
    def function(*positional: object, **keywords: object) -> None:
        record(instruction, *positional, **keywords)

    function.__name__ = function.__qualname__ = instruction
    return function


def register_alloc(x: int | None = None) -> VirtualRegister:
    initial = None if x is None else as_integer(x, "the initial value of a register")
    op = recorder().add(nki.RegisterAllocOp(initial), "nisa.register_alloc")
    return VirtualRegister(op.register)


def get_nc_version() -> nc_version:
    return nc_version.gen4


EXPORTS: Mapping[str, object] = {
    **{name: _recording(name) for name in INSTRUCTIONS},
    **ENUM_TYPES,
    **{
        f"{name}_engine": ENUM_TYPES["engine"][name]
        for name in ("tensor", "vector", "scalar", "gpsimd", "unknown")
    },
    "VirtualRegister": VirtualRegister,
    "get_nc_version": get_nc_version,
    "nc_version": nc_version,
    "register_alloc": checked(register_alloc, "nisa.register_alloc"),
}

NOT_YET_TRACED = frozenset(
    {"activate2", "core_barrier", "dma_engine", "dropout", "exponential", "get_nc_sub_version"}
    | {"nc_matmul_mx", "quantize_mx", "rand2", "rand_get_state", "rand_set_state", "sendrecv"}
    | {"NkiInstruction", "NkiValidationError"}
)
