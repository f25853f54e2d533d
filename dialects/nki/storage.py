"""The storage that a kernel names: tensors and registers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from xdsl.ir import Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.syntax import parse_enum
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target import TRN3


class Buffer(StrEnum):
    sbuf = "sbuf"
    psum = "psum"
    hbm = "hbm"
    private_hbm = "private_hbm"
    shared_hbm = "shared_hbm"

    def __init__(self, name: str) -> None:
        self.on_chip = name in ("sbuf", "psum")


class _Layout(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    buffer: Buffer


@irdl_attr_definition
class TensorType(Data[_Layout], TypeAttribute):
    """Dense, mutable storage: `!nki.tensor<int32[128, 48], sbuf>`.

    On chip, the first dimension counts partitions.
    """

    name = "nki.tensor"

    @staticmethod
    def of(dtype: DType, shape: Sequence[int], buffer: Buffer = Buffer.sbuf) -> TensorType:
        return _tensor_type(_Layout(dtype, tuple(map(int, shape)), buffer))

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def buffer(self) -> Buffer:
        return self.data.buffer

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.size

    @property
    def partition_bytes(self) -> int:
        """Bytes in each index of the first dimension."""
        return math.prod(self.shape[1:]) * self.dtype.size

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> _Layout:
        with parser.in_angle_brackets():
            dtype = parse_enum(parser, DType)
            shape = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
            parser.parse_punctuation(",")
            return _Layout(dtype, tuple(shape), parse_enum(parser, Buffer))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.dtype}{list(self.shape)}, {self.buffer}>")

    def verify(self) -> None:
        if not self.shape or min(self.shape) < 1:
            raise VerifyException(f"expected a shape of positive sizes, found {list(self.shape)}")
        if self.buffer.on_chip and self.shape[0] > TRN3.partitions:
            raise VerifyException(
                f"expected at most {TRN3.partitions} partitions in {self.buffer}, "
                f"found {self.shape[0]}"
            )


@lru_cache(maxsize=4096)
def _tensor_type(layout: _Layout) -> TensorType:
    return TensorType(layout)


@irdl_attr_definition
class RegisterType(ParametrizedAttribute, TypeAttribute):
    """A mutable 32-bit register."""

    name = "nki.register"


def tensor_type(value: SSAValue) -> TensorType:
    if not isinstance(value.type, TensorType):
        raise VerifyException(f"expected an nki.tensor, found {value.type}")
    return value.type
