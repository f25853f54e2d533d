"""The vocabulary in which the instruction table is written."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum, Flag, auto
from functools import cached_property
from typing import cast

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.nki.arguments import Argument, Literal, is_list_of, is_same_literal
from gpsimd_compiler.dialects.nki.storage import RegisterType
from gpsimd_compiler.dialects.nki.views import View

Arguments = Mapping[str, Argument]


class Kind(Flag):
    """What may be passed for a parameter."""

    TENSOR = auto()
    TENSORS = auto()
    CHANNELS = auto()
    """A list that holds a list of one tensor for each channel. It is stored flat."""
    REGISTER = auto()
    NUMBER = auto()
    OPERATOR = auto()
    """A function of `nki.language`, used as a token."""
    ENUM = auto()
    FLAG = auto()
    NUMBERS = auto()
    """A number, or lists of them to any depth."""
    LITERAL = auto()
    REPLICA_GROUP = auto()
    """An `nki.collectives.ReplicaGroup`, stored as its lists of ranks."""


class Effect(Flag):
    """What an instruction does to the tensor or register passed for a parameter."""

    READ = auto()
    WRITE = auto()
    UPDATE = READ | WRITE
    """Some of the old contents may survive, or feed the result."""


class Required(Enum):
    REQUIRED = auto()


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    effect: Effect = Effect.READ
    default: Argument | Required = Required.REQUIRED
    choices: Collection[str] = ()
    """The names that an operator or enum may have."""
    enum: str | None = None
    """The attribute of `nki.isa` that holds the choices."""
    may_be_none: bool = False
    """Whether it takes None although that is not its default."""

    def is_default(self, argument: Argument) -> bool:
        if type(argument) is not type(self.default):
            return False
        return argument is self.default or is_same_literal(
            cast(Literal, argument), cast(Literal, self.default)
        )

    def verify(self, argument: Argument) -> None:
        if argument is self.default or (argument is None and self.may_be_none):
            return
        if not self._accepts(argument):
            raise VerifyException(
                f"expected {self._expectation()} for '{self.name}', found {_describe(argument)}"
            )
        for view in argument if isinstance(argument, list) else [argument]:
            if isinstance(view, View):
                view.verify()

    def _accepts(self, argument: Argument) -> bool:
        if isinstance(argument, View):
            return self.kind is Kind.TENSOR or Kind.TENSOR in self.kind
        if isinstance(argument, list):
            return Kind.TENSORS in self.kind or Kind.CHANNELS in self.kind
        if isinstance(argument, SSAValue):
            return Kind.REGISTER in self.kind and isinstance(argument.type, RegisterType)
        if self.choices:
            return argument in self.choices
        if self.kind is Kind.REPLICA_GROUP:
            return isinstance(argument, tuple) and all(is_list_of(each, int) for each in argument)
        if self.kind is Kind.FLAG:
            return argument is None or isinstance(argument, int)
        if self.kind is Kind.NUMBERS:
            return argument is None or _has_only_numbers(argument)
        is_number = isinstance(argument, int | float)
        return Kind.LITERAL in self.kind or (is_number and Kind.NUMBER in self.kind)

    def _expectation(self) -> str:
        if self.choices:
            return f"one of {', '.join(sorted(self.choices))}"
        return " or ".join(_KIND_NAMES[kind] for kind in self.kind)


def _has_only_numbers(literal: Literal) -> bool:
    if isinstance(literal, tuple):
        return all(map(_has_only_numbers, literal))
    return isinstance(literal, int | float)


_KIND_NAMES = {
    Kind.TENSOR: "a tensor",
    Kind.TENSORS: "a list of tensors",
    Kind.CHANNELS: "a list of one tensor for each channel",
    Kind.REPLICA_GROUP: "a ReplicaGroup of lists of ranks",
    Kind.REGISTER: "a register",
    Kind.NUMBER: "a number",
    Kind.FLAG: "a boolean",
    Kind.NUMBERS: "a number or a list of numbers",
    Kind.LITERAL: "a constant",
}


def _describe(argument: Argument) -> str:
    if isinstance(argument, View):
        return f"a tensor {argument.dtype}{list(argument.shape)}"
    if isinstance(argument, list):
        return "a list of tensors"
    return str(argument.type) if isinstance(argument, SSAValue) else repr(argument)


@dataclass(frozen=True)
class Signature:
    """One instruction: its parameters in NKI's order, and how they must fit together."""

    name: str
    parameters: tuple[Parameter, ...]
    check: Callable[[Arguments], None] | None = None
    """Raises VerifyException for arguments that have no meaning, such as mismatched shapes."""
    stateful: bool = False
    """Whether it always uses state that no argument names, such as a random seed."""
    module: str = "nki.isa"
    communicates: bool = False
    """Whether another core or device takes part, and may write memory while it waits."""
    returns: str | None = None
    """The parameter for a new register that NKI's function returns rather than takes."""

    @cached_property
    def defaults(self) -> dict[str, Argument]:
        return {p.name: p.default for p in self.parameters if not isinstance(p.default, Required)}

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters of NKI's function."""
        return tuple(p.name for p in self.parameters if p.name != self.returns)

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.defaults)

    @cached_property
    def written(self) -> tuple[str, ...]:
        return tuple(p.name for p in self.parameters if Effect.WRITE in p.effect)

    def verify(self, given: Arguments) -> None:
        """Those with defaults may be left out."""
        for parameter in self.parameters:
            if parameter.name in given:
                parameter.verify(given[parameter.name])
            elif parameter.default is Required.REQUIRED:
                raise VerifyException(f"expected an argument for '{parameter.name}'")
        if self.check is not None:
            self.check({**self.defaults, **given})
