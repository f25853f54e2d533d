"""The `nki` dialect: tiles, views and instructions as NKI has them.

Ops mutate memory in program order. An instruction is one op, whose views are properties.
"""

from xdsl.ir import Dialect

from gpsimd_compiler.dialects.nki.allocations import AllocOp, RegisterAllocOp
from gpsimd_compiler.dialects.nki.arguments import Argument, Literal, LiteralAttr, OperandAttr
from gpsimd_compiler.dialects.nki.contents import (
    AssumeOp,
    ConstantOp,
    FrozenOp,
    RangeOp,
    assumptions,
    content_hash,
)
from gpsimd_compiler.dialects.nki.instructions import (
    INSTRUCTION_OPS,
    Access,
    ArgumentsOp,
    InstructionOp,
    instruction,
    is_instruction,
)
from gpsimd_compiler.dialects.nki.kernel import KernelOp, ReturnOp, kernels, only_kernel
from gpsimd_compiler.dialects.nki.loops import ForiLoopOp, LoopOp, WhileLoopOp, YieldOp
from gpsimd_compiler.dialects.nki.signatures import Arguments, Effect
from gpsimd_compiler.dialects.nki.storage import Buffer, RegisterType, TensorType, tensor_type
from gpsimd_compiler.dialects.nki.views import DynamicIndex, View

__all__ = [
    "NKI", "Access", "AllocOp", "Argument", "Arguments", "ArgumentsOp", "AssumeOp", "Buffer",
    "ConstantOp", "DynamicIndex", "Effect", "ForiLoopOp", "FrozenOp", "InstructionOp", "KernelOp",
    "Literal", "LiteralAttr", "LoopOp", "RangeOp", "RegisterAllocOp", "RegisterType", "ReturnOp",
    "TensorType", "View", "WhileLoopOp", "YieldOp", "assumptions", "content_hash", "instruction",
    "is_instruction", "kernels", "only_kernel", "tensor_type",
]  # fmt: skip

NKI = Dialect(
    "nki",
    [
        KernelOp,
        ReturnOp,
        AllocOp,
        ConstantOp,
        FrozenOp,
        RangeOp,
        AssumeOp,
        RegisterAllocOp,
        ForiLoopOp,
        WhileLoopOp,
        YieldOp,
        *INSTRUCTION_OPS.values(),
    ],
    [TensorType, RegisterType, LiteralAttr, OperandAttr],
)
