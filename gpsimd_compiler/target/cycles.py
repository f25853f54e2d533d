"""What things cost inside an operator."""

from dataclasses import dataclass
from typing import Annotated as Sourced


@dataclass(frozen=True)
class Cycles:
    """In cycles of one GPSIMD core."""

    per_instruction: Sourced[float, "[derived] 50 cycles for about 35 instructions per id"] = 1.45
    idma_fixed: Sourced[float, "[derived]"] = 450
    idma_per_kb: Sourced[float, "[derived]"] = 70
    soft_float_add: Sourced[float, "[paper]"] = 117
    soft_float_multiply: Sourced[float, "[paper]"] = 97
    soft_float_other: Sourced[float, "[guess] a conversion, rounding or comparison"] = 50
