"""One op for each row of the instruction table."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.nki.arguments import (
    Argument,
    load_argument,
    parse_argument,
    print_argument,
    store_argument,
)
from gpsimd_compiler.dialects.nki.signatures import Arguments, Effect, Signature
from gpsimd_compiler.dialects.nki.storage import Buffer
from gpsimd_compiler.dialects.nki.symbols import WORDS
from gpsimd_compiler.dialects.nki.table import INSTRUCTIONS
from gpsimd_compiler.dialects.nki.views import View


class Access(NamedTuple):
    """One tensor view or register that an op reads or writes."""

    parameter: str
    target: View | SSAValue
    effect: Effect


@dataclass(slots=True)
class _Decoded:
    operands: Sequence[SSAValue]
    properties: dict[str, Attribute]
    given: dict[str, Argument]
    accesses: tuple[Access, ...] | None = None
    is_verified: bool = False


class _PlainInstanceCheck(ABCMeta):
    """No op is registered as a virtual subclass, and looking for those slows every analysis."""

    __instancecheck__ = type.__instancecheck__


class NumerousOp(IRDLOperation, metaclass=_PlainInstanceCheck):
    """A kernel may have 100,000 of these. None has a default for a property or an attribute."""

    def __post_init__(self) -> None:
        """IRDL would look for such defaults."""


class ArgumentsOp(NumerousOp):
    """An op that takes named arguments, as a Python function does. Defaults are not stored."""

    SIGNATURE: ClassVar[Signature]

    storage = var_operand_def()

    def __post_init__(self) -> None:
        self._known: _Decoded | None = None

    @classmethod
    def of(cls, arguments: Arguments, regions: Sequence[Region] = ()) -> Self:
        operands, properties, given = _encode(cls.SIGNATURE, arguments)
        op = cls.create(operands=operands, properties=properties, regions=regions)
        op._known = _Decoded(op._operands, properties, given)
        return op

    def set_arguments(self, arguments: Arguments) -> None:
        operands, properties, given = _encode(self.SIGNATURE, arguments)
        self.operands = operands
        self.properties = properties
        self._known = _Decoded(self._operands, dict(properties), given)

    def _decoded(self) -> _Decoded:
        """Analyses ask for the arguments often, so they are kept until the op changes."""
        known = self._known
        # xDSL replaces the tuple of operands whenever one changes.
        if (
            known is None
            or known.operands is not self._operands
            or known.properties != self.properties
        ):
            known = self._known = _Decoded(self._operands, dict(self.properties), _decode(self))
        return known

    @property
    def given_arguments(self) -> dict[str, Argument]:
        """The arguments that differ from their defaults, in NKI's order."""
        return dict(self._decoded().given)

    @property
    def arguments(self) -> dict[str, Argument]:
        return self.SIGNATURE.defaults | self._decoded().given

    def view(self, parameter: str) -> View:
        view = self._decoded().given[parameter]
        assert isinstance(view, View), f"'{parameter}' of {self.name} is not a tensor"
        return view

    def accesses(self) -> Sequence[Access]:
        """Everything that the op itself reads and writes, index tiles included."""
        if (known := self._decoded()).accesses is None:
            known.accesses = _accesses(self.SIGNATURE, known.given)
        return known.accesses

    @property
    def views(self) -> list[View]:
        """All that it reads and writes of tensors, index tiles included."""
        return [access.target for access in self.accesses() if isinstance(access.target, View)]

    def verify_(self) -> None:
        try:
            known = self._decoded()
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise VerifyException(f"malformed argument: {error}") from None
        if not known.is_verified:
            self.SIGNATURE.verify(known.given)
            known.is_verified = True

    def print(self, printer: Printer) -> None:
        printer.print_string("(")
        for position, (name, argument) in enumerate(self._decoded().given.items()):
            printer.print_string(f", {name} = " if position else f"{name} = ")
            print_argument(printer, argument)
        printer.print_string(")")
        if self.attributes:
            printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_named() -> tuple[str, Argument]:
            name = parser.parse_identifier()
            if all(parameter.name != name for parameter in cls.SIGNATURE.parameters):
                parser.raise_error(f"{cls.name} has no parameter '{name}'")
            parser.parse_punctuation("=")
            return name, parse_argument(parser)

        op = cls.of(dict(parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_named)))
        op.attributes |= parser.parse_optional_attr_dict()
        return op


def _encode(
    signature: Signature, arguments: Arguments
) -> tuple[list[SSAValue], dict[str, Attribute], dict[str, Argument]]:
    """The operands and properties for the arguments that differ from their defaults, and those."""
    operands: list[SSAValue] = []
    properties: dict[str, Attribute] = {}
    given: dict[str, Argument] = {}
    for parameter in signature.parameters:
        if (name := parameter.name) not in arguments:
            continue
        argument = arguments[name]
        if not parameter.is_default(argument):
            properties[_key(name)] = store_argument(argument, operands)
            given[name] = list(argument) if isinstance(argument, list) else argument
    return operands, properties, given


def _decode(op: ArgumentsOp) -> dict[str, Argument]:
    operands = tuple(op.operands)
    return {
        parameter.name: load_argument(stored, operands)
        for parameter in op.SIGNATURE.parameters
        if (stored := op.properties.get(_key(parameter.name))) is not None
    }


def _accesses(signature: Signature, given: Arguments) -> tuple[Access, ...]:
    accesses = list[Access]()
    for parameter in signature.parameters:
        argument, effect = given.get(parameter.name), parameter.effect
        if argument is None:
            continue
        if effect is Effect.WRITE and given.get("oob_mode") == "skip":
            effect = Effect.UPDATE
        for target in argument if isinstance(argument, list) else [argument]:
            if isinstance(target, View) and target.index is None:
                accesses.append(Access(parameter.name, target, effect))
            elif isinstance(target, View | SSAValue):
                accesses += _with_indices(Access(parameter.name, target, effect))
    return tuple(accesses)


def _key(parameter: str) -> str:
    """An op's own `name` is taken, so NKI's is stored under another."""
    return "label" if parameter == "name" else parameter


def _with_indices(access: Access) -> Iterator[Access]:
    yield access
    if isinstance(view := access.target, View) and view.index is not None:
        index = Access(f"{access.parameter}.index", view.index.source, Effect.READ)
        yield from _with_indices(index)


class InstructionOp(ArgumentsOp):
    """A call of one function of `nki.isa` or `nki.collectives`."""

    def verify(self, verify_nested_ops: bool = True) -> None:
        """One that has passed, and has not changed since, can only fail by ending its block."""
        known = self._known
        is_same = (
            known is not None
            and known.is_verified
            and known.operands is self._operands
            and known.properties == self.properties
        )
        if not is_same or self.next_op is None or self.results or self.regions or self._successors:
            super().verify(verify_nested_ops)

    @property
    def instruction(self) -> str:
        return self.SIGNATURE.name

    @property
    def operators(self) -> list[str]:
        """Those that it applies to each element, in order."""
        arguments = self.arguments
        return [str(name) for key in ("op", "op0", "op1") if (name := arguments.get(key))]

    @property
    def uses_hidden_state(self) -> bool:
        """Whether it uses an accumulator, a seed or a link, and so keeps its order among those."""
        accumulates = "reduce_cmd" in self.properties or "reduce_res" in self.properties
        return self.SIGNATURE.stateful or self.SIGNATURE.communicates or accumulates

    @property
    def uses_native_integers(self) -> bool:
        """Whether its arithmetic is 32-bit integer, on GPSIMD, where all other is float32."""
        if self.instruction != "tensor_tensor":
            return False
        tiles = [self.view(name) for name in ("dst", "data1", "data2")]
        return self.arguments["engine"] in ("unknown", "gpsimd") and all(
            tile.dtype in WORDS and tile.buffer is Buffer.sbuf for tile in tiles
        )


def _define(signature: Signature) -> type[InstructionOp]:
    namespace: dict[str, Any] = {
        "name": f"nki.{signature.name}",
        "SIGNATURE": signature,
        "traits": traits_def(MemoryReadEffect(), MemoryWriteEffect()),
        "__doc__": f"`{signature.module}.{signature.name}`.",
        "__module__": __name__,
        "__annotations__": {"SIGNATURE": ClassVar[Signature]},
    }
    for parameter in signature.parameters:
        namespace[f"_{parameter.name}"] = opt_prop_def(Attribute, prop_name=_key(parameter.name))
    class_name = signature.name.title().replace("_", "") + "Op"
    return irdl_op_definition(type(class_name, (InstructionOp,), namespace))


INSTRUCTION_OPS: Mapping[str, type[InstructionOp]] = {
    name: _define(signature) for name, signature in INSTRUCTIONS.items()
}


def instruction(instruction_name: str, /, **arguments: Argument) -> InstructionOp:
    """A new op for `nki.isa.<instruction_name>(**arguments)`."""
    return INSTRUCTION_OPS[instruction_name].of(arguments)


def is_instruction(op: Operation, *names: str) -> bool:
    return isinstance(op, InstructionOp) and op.instruction in names
