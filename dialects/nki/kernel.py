"""A kernel, and what it returns."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsolatedFromAbove,
    IsTerminator,
    SymbolOpInterface,
)
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.nki.arguments import (
    Literal,
    LiteralAttr,
    is_list_of,
    parse_argument,
    parse_literal,
    print_argument,
    print_literal,
)
from gpsimd_compiler.dialects.nki.instructions import ArgumentsOp
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter, Signature
from gpsimd_compiler.dialects.nki.storage import TensorType, tensor_type
from gpsimd_compiler.dialects.nki.views import View


class Mark(ABC):
    """An attribute by which another dialect says something about an op of a kernel."""

    @abstractmethod
    def verify_on(self, op: Operation) -> None: ...


@irdl_op_definition
class KernelOp(IRDLOperation):
    """A kernel, specialised for its shapes and constants: a flat list in program order.

    `nki.kernel @scale(%x: !nki.tensor<int32[128, 4], hbm>, factor = 3) { ... }`

    A launch on two cores has one for each, with the attribute `core`.
    """

    name = "nki.kernel"

    sym_name = prop_def(StringAttr)
    parameters = prop_def(LiteralAttr)
    """In the order of the Python function: [name] for a tensor, [name, value] for a constant."""
    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())

    OPAQUE: ClassVar[str] = "<opaque>"
    """Stands for a constant that is no literal, such as a configuration object."""

    def __init__(self, name: str, parameters: Mapping[str, TensorType | Literal]) -> None:
        tensors = {key: value for key, value in parameters.items() if isinstance(value, TensorType)}
        block = Block(arg_types=tensors.values())
        for argument, key in zip(block.args, tensors, strict=True):
            argument.name_hint = key if SSAValue.is_valid_name(key) else None
        listed = tuple(
            (key,) if isinstance(value, TensorType) else (key, value)
            for key, value in parameters.items()
        )
        super().__init__(
            properties={"sym_name": StringAttr(name), "parameters": LiteralAttr(listed)},
            regions=[Region(block)],
        )

    @property
    def _listed(self) -> tuple[tuple[Literal, ...], ...]:
        return cast(tuple[tuple[Literal, ...], ...], self.parameters.data)

    @property
    def parameter_names(self) -> list[str]:
        return [str(entry[0]) for entry in self._listed]

    @property
    def python_parameters(self) -> list[str]:
        """Without the tensors inside other arguments, which have paths such as `xs[0]` as names."""
        holders = {name for name, value in self.constants.items() if value == self.OPAQUE}
        return [
            name
            for name in self.parameter_names
            if name in holders or re.split(r"[.\[]", name)[0] not in holders
        ]

    @property
    def tensors(self) -> dict[str, BlockArgument]:
        names = [str(entry[0]) for entry in self._listed if len(entry) == 1]
        return dict(zip(names, self.body.block.args, strict=True))

    @property
    def constants(self) -> dict[str, Literal]:
        return {str(entry[0]): entry[1] for entry in self._listed if len(entry) == 2}

    @property
    def core(self) -> int | None:
        """Whose program this is, in a launch on two cores."""
        noted = self.attributes.get("core")
        return cast(int, noted.data) if isinstance(noted, LiteralAttr) else None

    @property
    def function_name(self) -> str:
        """Of the Python function, which both cores have in common."""
        return self.sym_name.data.removesuffix(f".core{self.core}")

    def assign_core(self, core: int) -> None:
        self.sym_name = StringAttr(f"{self.function_name}.core{core}")
        self.attributes["core"] = LiteralAttr(core)

    def walk(self, *, reverse: bool = False, region_first: bool = False) -> Iterator[Operation]:
        """As xDSL's, without a generator for each of the many ops that have no region."""
        if reverse or region_first:
            yield from super().walk(reverse=reverse, region_first=region_first)
            return
        yield self
        for block in (block for region in self.regions for block in region.blocks):
            following = block.first_op
            while (op := following) is not None:
                following = op.next_op
                if op.regions:
                    yield from op.walk()
                else:
                    yield op

    def add_tensor(self, name: str, type: TensorType) -> BlockArgument:
        """A new last parameter."""
        self.parameters = LiteralAttr((*self._listed, (name,)))
        argument = self.body.block.insert_arg(type, len(self.body.block.args))
        argument.name_hint = name
        return argument

    @property
    def returned(self) -> list[View]:
        terminator = self.body.block.last_op
        assert isinstance(terminator, ReturnOp)
        return terminator.views

    def verify_(self) -> None:
        listed = self.parameters.data
        if not isinstance(listed, tuple) or not all(map(_is_parameter, listed)):
            raise VerifyException("expected [name] or [name, value] for each parameter")
        if len(set(names := self.parameter_names)) < len(names):
            raise VerifyException(f"expected distinct parameters, found {', '.join(names)}")
        if sum(len(entry) == 1 for entry in self._listed) != len(self.body.block.args):
            raise VerifyException("expected one block argument for each tensor parameter")
        if not isinstance(self.body.block.last_op, ReturnOp):
            raise VerifyException("expected the kernel to end in nki.return")
        for name, argument in self.tensors.items():
            if (buffer := tensor_type(argument).buffer).on_chip:
                raise VerifyException(f"expected parameter '{name}' in HBM, found it in {buffer}")
        if "core" in self.attributes:
            self._verify_other_core()
        for op in self.body.walk():
            for attribute in op.attributes.values():
                if isinstance(attribute, Mark):
                    attribute.verify_on(op)

    def _verify_other_core(self) -> None:
        other = self.next_op if self.core == 0 else self.prev_op
        if not isinstance(other, KernelOp) or {self.core, other.core} != {0, 1}:
            raise VerifyException("expected the program of core 0, followed by that of core 1")
        types, others = self.body.block.arg_types, other.body.block.arg_types
        if self.parameters != other.parameters or types != others:
            raise VerifyException("expected the programs of both cores to have equal parameters")

    def print(self, printer: Printer) -> None:
        tensors, constants = self.tensors, self.constants

        def print_parameter(name: str) -> None:
            if name in constants or tensors[name].name_hint != name:
                print_literal(printer, name)
                printer.print_string(" = ")
            if name in constants:
                print_literal(printer, constants[name])
            else:
                printer.print_block_argument(tensors[name])

        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        with printer.in_parens():
            printer.print_list(self.parameter_names, print_parameter)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments: list[Parser.Argument] = []

        def parse_parameter() -> Literal:
            name = parser.parse_optional_identifier_or_str_literal()
            if name is not None:
                parser.parse_punctuation("=")
            if (argument := parser.parse_optional_argument()) is None:
                return (name, parse_literal(parser))
            argument.location = parser.parse_optional_location()
            arguments.append(argument)
            return (name or argument.name.text[1:],)

        symbol = parser.parse_symbol_name()
        listed = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_parameter)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        return cls.create(
            properties={"sym_name": symbol, "parameters": LiteralAttr(tuple(listed))},
            attributes=attributes.data if attributes is not None else {},
            regions=[parser.parse_region(arguments)],
        )


def _is_parameter(entry: Literal) -> bool:
    return isinstance(entry, tuple) and len(entry) in (1, 2) and isinstance(entry[0], str)


def kernels(module: ModuleOp) -> list[KernelOp]:
    return [op for op in module.ops if isinstance(op, KernelOp)]


def only_kernel(module: ModuleOp) -> KernelOp:
    found = kernels(module)
    if any(kernel.core is not None for kernel in found):
        raise InputError(
            "expected a kernel for one core, found a launch on two",
            fix="offload needs one core for now; `gpsimd explain` says what it could gain on two",
        )
    if len(found) != 1:
        raise InputError(f"expected one nki.kernel in the module, found {len(found)}")
    return found[0]


class TerminatorOp(ArgumentsOp):
    """A terminator with at most one argument, written without its name."""

    def print(self, printer: Printer) -> None:
        for argument in self.given_arguments.values():
            printer.print_string(" ")
            print_argument(printer, argument)
        if not self.properties:
            printer.print_string(" None")
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls.of({"value": parse_argument(parser)})
        op.attributes |= parser.parse_optional_attr_dict()
        return op


@irdl_op_definition
class ReturnOp(TerminatorOp):
    """What the kernel returns: a tensor, a list of them, or None."""

    name = "nki.return"

    SIGNATURE: ClassVar[Signature] = Signature(
        "return", (Parameter("value", Kind.TENSOR | Kind.TENSORS, default=None),)
    )
    value = opt_prop_def(Attribute)

    traits = traits_def(IsTerminator(), HasParent(KernelOp))

    @property
    def gaps(self) -> tuple[int, ...]:
        """Where the Python function's list of results has None."""
        noted = self.attributes.get("gaps")
        return cast(tuple[int, ...], noted.data) if isinstance(noted, LiteralAttr) else ()

    def verify_(self) -> None:
        super().verify_()
        if not is_list_of(self.gaps, int):
            raise VerifyException(f"expected a list of positions as gaps, found {self.gaps!r}")
        for view in self.views:
            if view.buffer.on_chip:
                raise VerifyException(f"expected a result in HBM, found one in {view.buffer}")
