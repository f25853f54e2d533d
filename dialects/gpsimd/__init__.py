"""The `gpsimd` dialect: call sites, operators and what a core does."""

from xdsl.ir import Dialect

from gpsimd_compiler.dialects.gpsimd.call import CallOp
from gpsimd_compiler.dialects.gpsimd.cooperation import BarrierOp, CoreOp, ScanOp
from gpsimd_compiler.dialects.gpsimd.core import (
    EXPECTED,
    INDEPENDENT,
    TAKEN,
    TRIPS,
    UNROLL,
    CopyOp,
    DataOp,
    FailOp,
    FetchOp,
    FlushOp,
    LeadingZerosOp,
    MulHighOp,
    SplitOp,
    TicketType,
    WaitOp,
)
from gpsimd_compiler.dialects.gpsimd.operator import OperatorOp, operators
from gpsimd_compiler.dialects.gpsimd.transfers import DmaOp, End, HbmOp, LoadOp, StoreOp

__all__ = [
    "EXPECTED", "GPSIMD", "INDEPENDENT", "TAKEN", "TRIPS", "UNROLL", "BarrierOp", "CallOp",
    "CopyOp", "CoreOp", "DataOp", "DmaOp", "End", "FailOp", "FetchOp", "FlushOp", "HbmOp",
    "LeadingZerosOp", "LoadOp", "MulHighOp", "OperatorOp", "ScanOp", "SplitOp", "StoreOp",
    "TicketType", "WaitOp", "operators",
]  # fmt: skip

GPSIMD = Dialect(
    "gpsimd",
    [
        CallOp, OperatorOp, CoreOp, SplitOp, FetchOp, FlushOp, DmaOp, WaitOp, LoadOp, StoreOp,
        BarrierOp, ScanOp, FailOp, DataOp, HbmOp, MulHighOp, LeadingZerosOp,
    ],
    [TicketType],
)  # fmt: skip
