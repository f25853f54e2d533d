"""`nki.isa`: one recording function for each row of the instruction table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, IntEnum
from typing import Any, cast

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter, Signature
from gpsimd_compiler.dialects.nki.symbols import ENUMS, OPERATOR_ALIASES
from gpsimd_compiler.dialects.nki.table import INSTRUCTIONS
from gpsimd_compiler.dtypes import register_with_numpy
from gpsimd_compiler.frontend.calls import bind, checked
from gpsimd_compiler.frontend.errors import describe
from gpsimd_compiler.frontend.older_spellings import OLDER_SPELLINGS, Call
from gpsimd_compiler.frontend.recorder import is_rehearsal, recorder
from gpsimd_compiler.frontend.replica_groups import ReplicaGroup
from gpsimd_compiler.frontend.scheduling import REHEARSED, NkiInstruction, issue
from gpsimd_compiler.frontend.tensor import NkiTensor, VirtualRegister, as_tensor
from gpsimd_compiler.frontend.values import as_integer, as_literal, items_of, plain

register_with_numpy()

ENUM_TYPES: Mapping[str, type[Enum]] = {
    name: cast(Any, Enum)(name, members, module="nki.isa") for name, members in ENUMS.items()
}


class nc_version(IntEnum):
    gen2 = 2
    gen3 = 3
    gen4 = 4


class NkiValidationError(Exception):
    """Kernels may raise and catch it. Our own checks raise InputError."""


def record(instruction: str, /, *positional: object, **keywords: object) -> NkiInstruction:
    """Appends `nisa.<instruction>(*positional, **keywords)` to the trace."""
    signature = INSTRUCTIONS[instruction]
    spelled = _spelled(signature)
    if is_rehearsal():
        recorder().spend_instruction()
        return REHEARSED
    given = bind(spelled, signature.names, signature.required, positional, keywords)
    op = nki.instruction(instruction, **as_arguments(signature, given, spelled))
    return issue(op, spelled)


def _spelled(signature: Signature) -> str:
    return f"{'nisa' if signature.module == 'nki.isa' else signature.module}.{signature.name}"


def _record_query(
    signature: Signature, positional: Sequence[object], keywords: Mapping[str, object]
) -> VirtualRegister:
    """Appends a new register, and straight after it the instruction that fills it."""
    assert signature.returns is not None
    spelled, register = _spelled(signature), register_alloc()
    given = bind(spelled, signature.names, signature.required, positional, keywords)
    arguments = as_arguments(signature, given | {signature.returns: register}, spelled)
    issue(nki.instruction(signature.name, **arguments), spelled)
    return register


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
    if parameter.kind is Kind.REPLICA_GROUP:
        return (value if isinstance(value, ReplicaGroup) else ReplicaGroup(cast(Any, value))).ranks
    if parameter.kind is Kind.CHANNELS and (items := items_of(value)) is not None:
        return [_only_tensor(channel, f"each channel of {what}") for channel in items]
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


def _only_tensor(value: object, what: str) -> nki.View:
    match items_of(value):
        case [NkiTensor() as tensor]:
            return tensor.ir
        case _:
            raise InputError(
                f"expected a list of one tensor as {what}, found {describe(value)}",
                fix="write [[a], [b]] for two channels",
            )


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
    return OPERATOR_ALIASES.get(name, name)


def _recording(name: str) -> Callable[..., object]:
    update, signature = OLDER_SPELLINGS.get(name), INSTRUCTIONS.get(name)

    def function(*positional: object, **keywords: object) -> object:
        if signature is not None and signature.returns is not None:
            return _record_query(signature, positional, keywords)
        if update is None:
            return record(name, *positional, **keywords)
        call = update(Call(name, positional, keywords))
        return record(call.instruction, *call.positional, **call.keywords)

    function.__name__ = function.__qualname__ = name
    return function


def recording_functions(module: str) -> dict[str, Callable[..., object]]:
    """A function for each instruction of one module of NKI."""
    return {name: _recording(name) for name, row in INSTRUCTIONS.items() if row.module == module}


def register_alloc(x: object = None) -> VirtualRegister:
    if isinstance(x, NkiTensor | VirtualRegister):
        register = register_alloc()
        record("register_load" if isinstance(x, NkiTensor) else "register_move", register, x)
        return register
    initial = None if x is None else as_integer(x, "the initial value of a register")
    op = recorder().add(nki.RegisterAllocOp(initial), "nisa.register_alloc")
    return VirtualRegister(op.register)


def get_nc_version() -> nc_version:
    return nc_version.gen4


def get_nc_sub_version() -> int:
    return 0


EXPORTS: Mapping[str, object] = {
    **{name: _recording(name) for name in OLDER_SPELLINGS},
    **recording_functions("nki.isa"),
    **ENUM_TYPES,
    **{
        f"{name}_engine": ENUM_TYPES["engine"][name]
        for name in ("tensor", "vector", "scalar", "gpsimd", "unknown")
    },
    "NkiInstruction": NkiInstruction,
    "NkiValidationError": NkiValidationError,
    "VirtualRegister": VirtualRegister,
    "get_nc_sub_version": get_nc_sub_version,
    "get_nc_version": get_nc_version,
    "nc_version": nc_version,
    "register_alloc": checked(register_alloc, "nisa.register_alloc"),
}
