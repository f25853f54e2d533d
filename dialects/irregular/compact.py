from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from gpsimd_compiler.dialects.irregular.idiom import IdiomOp


@dataclass(frozen=True)
class CompactSettings:
    pass


@irdl_op_definition
class CompactOp(IdiomOp):
    name = "irregular.compact"

    SETTINGS: ClassVar = CompactSettings
