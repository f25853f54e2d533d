"""The `gpsimd` dialect: call sites, operators and what a core does."""

from xdsl.ir import Dialect

from gpsimd_compiler.dialects.gpsimd.call import CallOp
from gpsimd_compiler.dialects.gpsimd.core import (
    INDEPENDENT,
    TAKEN,
    TRIPS,
    UNROLL,
    CopyOp,
    DataOp,
    FailOp,
    FetchOp,
    FlushOp,
    MulHighOp,
    SplitOp,
    TicketType,
    WaitOp,
)
from gpsimd_compiler.dialects.gpsimd.operator import OperatorOp, operators

__all__ = [
    "GPSIMD", "INDEPENDENT", "TAKEN", "TRIPS", "UNROLL", "CallOp", "CopyOp", "DataOp", "FailOp",
    "FetchOp", "FlushOp", "MulHighOp", "OperatorOp", "SplitOp", "TicketType", "WaitOp", "operators",
]  # fmt: skip

GPSIMD = Dialect(
    "gpsimd",
    [CallOp, OperatorOp, SplitOp, FetchOp, FlushOp, WaitOp, FailOp, DataOp, MulHighOp],
    [TicketType],
)
