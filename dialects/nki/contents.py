"""What is known at compile time about the contents of tensors in HBM."""

from __future__ import annotations

import hashlib
from abc import abstractmethod
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import BytesAttr, StringAttr
from xdsl.ir import BlockArgument, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, MemoryAllocEffect
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.assumptions import Assumption, Unproven
from gpsimd_compiler.dialects.nki.arguments import LiteralAttr, parse_literal, print_literal
from gpsimd_compiler.dialects.nki.kernel import KernelOp
from gpsimd_compiler.dialects.nki.storage import TensorType, tensor_type
from gpsimd_compiler.dialects.syntax import parse_value

_MOST_ELEMENTS_LISTED = 256


def content_hash(array: NDArray[Any]) -> str:
    """The SHA-256 of an array's elements, in row-major order."""
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).hexdigest()


def is_listable(array: NDArray[Any]) -> bool:
    """Whether a list of its numbers is short, and gives the same bits back."""
    return array.size <= _MOST_ELEMENTS_LISTED and not np.isnan(array).any()


def _as_array(contents: BytesAttr, storage: TensorType) -> NDArray[Any]:
    return np.frombuffer(contents.data, storage.dtype.numpy).reshape(storage.shape)


def _verify_contents(contents: BytesAttr, storage: TensorType) -> None:
    if len(contents.data) != storage.bytes:
        found = len(contents.data) // storage.dtype.size
        raise VerifyException(f"expected contents of shape {list(storage.shape)}, found {found}")


def _print_contents(printer: Printer, contents: BytesAttr, storage: TensorType) -> None:
    """A flat list of numbers where that is short and exact, and otherwise the bytes in hex."""
    array = np.frombuffer(contents.data, storage.dtype.numpy)
    if is_listable(array):
        print_literal(printer, tuple(array.tolist()))
    else:
        printer.print_string(f'"{contents.data.hex()}"')


def _parse_contents(parser: Parser, storage: TensorType) -> BytesAttr:
    listed = parse_literal(parser)
    try:
        if isinstance(listed, str):
            return BytesAttr(bytes.fromhex(listed))
        return BytesAttr(np.array(listed, storage.dtype.numpy).tobytes())
    except (OverflowError, TypeError, ValueError) as error:
        parser.raise_error(f"expected values of {storage.dtype}: {error}")


def _verify_parameter(tensor: SSAValue) -> None:
    if not isinstance(tensor, BlockArgument):
        raise VerifyException("expected a parameter of the kernel")


class ContentsOp(IRDLOperation):
    """An op that holds a whole tensor, written as `: type = contents`."""

    contents = prop_def(BytesAttr)

    @property
    @abstractmethod
    def storage(self) -> TensorType: ...

    @property
    def array(self) -> NDArray[Any]:
        return _as_array(self.contents, self.storage)

    def verify_(self) -> None:
        _verify_contents(self.contents, self.storage)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" : {self.storage} = ")
        _print_contents(printer, self.contents, self.storage)

    @staticmethod
    def parse_typed_contents(parser: Parser) -> tuple[TensorType, bytes]:
        parser.parse_punctuation(":")
        if not isinstance(storage := parser.parse_type(), TensorType):
            parser.raise_error(f"expected an nki.tensor, found {storage}")
        parser.parse_punctuation("=")
        return storage, _parse_contents(parser, storage).data


@irdl_op_definition
class ConstantOp(ContentsOp):
    """`nl.shared_constant`: a tensor in HBM that the compiler fills."""

    name = "nki.constant"

    tensor = result_def(TensorType)

    traits = traits_def(MemoryAllocEffect())

    def __init__(self, type: TensorType, contents: bytes) -> None:
        super().__init__(result_types=[type], properties={"contents": BytesAttr(contents)})

    @property
    def storage(self) -> TensorType:
        return self.tensor.type

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(*cls.parse_typed_contents(parser))


@irdl_op_definition
class FrozenOp(IRDLOperation):
    """The user's promise that a parameter always arrives with the same values.

    `nki.frozen %primes = [3, 5, 7]` gives them; `nki.frozen %table sha256 "..."` only names them.
    """

    name = "nki.frozen"

    tensor = operand_def(TensorType)
    sha256 = prop_def(StringAttr)
    contents = opt_prop_def(BytesAttr)

    traits = traits_def(HasParent(KernelOp))

    def __init__(self, tensor: SSAValue, sha256: str, contents: bytes | None = None) -> None:
        super().__init__(
            operands=[tensor],
            properties={
                "sha256": StringAttr(sha256),
                "contents": BytesAttr(contents) if contents is not None else None,
            },
        )

    @property
    def array(self) -> NDArray[Any] | None:
        if self.contents is None:
            return None
        return _as_array(self.contents, tensor_type(self.tensor))

    def verify_(self) -> None:
        _verify_parameter(self.tensor)
        if self.contents is not None:
            _verify_contents(self.contents, tensor_type(self.tensor))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.tensor)
        if self.contents is None:
            printer.print_string(f' sha256 "{self.sha256.data}"')
        else:
            printer.print_string(" = ")
            _print_contents(printer, self.contents, tensor_type(self.tensor))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        tensor = parse_value(parser)
        if parser.parse_optional_keyword("sha256"):
            return cls(tensor, parser.parse_str_literal())
        parser.parse_punctuation("=")
        contents = _parse_contents(parser, tensor_type(tensor)).data
        return cls(tensor, hashlib.sha256(contents).hexdigest(), contents)


@irdl_op_definition
class RangeOp(IRDLOperation):
    """The user's promise that a parameter's elements arrive within bounds, both included.

    `nki.range %ids in [0, 99091]`
    """

    name = "nki.range"

    tensor = operand_def(TensorType)
    limits = prop_def(LiteralAttr)

    traits = traits_def(HasParent(KernelOp))

    def __init__(self, tensor: SSAValue, bounds: tuple[float, float]) -> None:
        super().__init__(operands=[tensor], properties={"limits": LiteralAttr(bounds)})

    @property
    def bounds(self) -> tuple[float, float]:
        return cast(tuple[float, float], self.limits.data)

    def verify_(self) -> None:
        _verify_parameter(self.tensor)
        match self.limits.data:
            case (int(low) | float(low), int(high) | float(high)) if low <= high:
                pass
            case found:
                raise VerifyException(f"expected [low, high] with low <= high, found {found!r}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.tensor)
        printer.print_string(" in ")
        print_literal(printer, self.limits.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        tensor = parse_value(parser)
        parser.parse_keyword("in")
        return cls(tensor, cast(tuple[float, float], parse_literal(parser)))


@irdl_op_definition
class AssumeOp(IRDLOperation):
    """A name that the user gave with `--assume` or `--unproven`: `nki.assume "uint32-wraps"`."""

    name = "nki.assume"

    assumption = prop_def(StringAttr)

    traits = traits_def(HasParent(KernelOp))

    assembly_format = "$assumption attr-dict"

    def __init__(self, assumption: str) -> None:
        super().__init__(properties={"assumption": StringAttr(str(assumption))})

    def verify_(self) -> None:
        known = [*Assumption, *Unproven]
        if self.assumption.data not in known:
            raise VerifyException(
                f"expected one of {', '.join(known)}, found '{self.assumption.data}'"
            )


def assumptions(kernel: KernelOp) -> frozenset[str]:
    return frozenset(op.assumption.data for op in kernel.body.ops if isinstance(op, AssumeOp))
