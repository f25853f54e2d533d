"""Which ops, on which types, the body of a map may hold."""

from __future__ import annotations

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, IntegerType, f32, i32
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.gpsimd import MulHighOp
from gpsimd_compiler.dialects.irregular.lanes import (
    CheckedIndexOp,
    ConstantOp,
    LookupOp,
    RoundOp,
    TakeOp,
)

_BEYOND_ARITH = (CheckedIndexOp, ConstantOp, LookupOp, RoundOp, TakeOp, MulHighOp)
_TYPES = (f32, *(IntegerType(bits) for bits in (1, 8, 16, 32, 64)))


def verify_body_op(op: Operation) -> None:
    is_arith = op.dialect_name() == "arith" and len(op.results) == 1
    if not is_arith and not isinstance(op, _BEYOND_ARITH):
        raise VerifyException(
            "expected arith ops with one result, irregular's lane ops or gpsimd.mulhi in a map, "
            f"found {op.name}"
        )
    if (type := op.results[0].type) not in _TYPES:
        raise VerifyException(f"expected one of {', '.join(map(str, _TYPES))}, found {type}")
    if isinstance(op, arith.ConstantOp) and not isinstance(op.value, IntegerAttr | FloatAttr):
        raise VerifyException(f"expected a number as constant, found {op.value}")
    is_conversion = isinstance(op, arith.SIToFPOp | arith.UIToFPOp | arith.BitcastOp)
    if is_conversion and {op.operands[0].type, type} != {i32, f32}:
        raise VerifyException(
            f"expected {op.name} between i32 and f32, found {op.operands[0].type} to {type}"
        )
