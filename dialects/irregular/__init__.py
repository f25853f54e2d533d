"""The `irregular` dialect: what a region of a kernel means, as values and not as memory."""

from xdsl.ir import Dialect

from gpsimd_compiler.dialects.irregular.accumulate import AccumulateOp
from gpsimd_compiler.dialects.irregular.compact import CompactOp
from gpsimd_compiler.dialects.irregular.gather import GatherOp
from gpsimd_compiler.dialects.irregular.histogram import HistogramOp
from gpsimd_compiler.dialects.irregular.idiom import IdiomOp, idioms
from gpsimd_compiler.dialects.irregular.lanes import (
    CheckedIndexOp,
    ConstantOp,
    LookupOp,
    Pick,
    RoundOp,
    TableOp,
    TakeOp,
    element_type,
    erase_unused_tables,
)
from gpsimd_compiler.dialects.irregular.map import MapOp, Port, YieldOp, maps
from gpsimd_compiler.dialects.irregular.membership import (
    Feed,
    Member,
    MemberAttr,
    maps_of,
    member,
    members,
    set_member,
)
from gpsimd_compiler.dialects.irregular.proposals import (
    added_by,
    clear_marks,
    mark_added,
    mark_replaced,
    replaced_by,
    standing_ops,
)
from gpsimd_compiler.dialects.irregular.remark import DeclinedOp, declined
from gpsimd_compiler.dialects.irregular.scatter_add import ScatterAddOp
from gpsimd_compiler.dialects.irregular.sort import SortOp

__all__ = [
    "IRREGULAR", "AccumulateOp", "CheckedIndexOp", "CompactOp", "ConstantOp", "DeclinedOp", "Feed",
    "GatherOp", "HistogramOp", "IdiomOp", "LookupOp", "MapOp", "Member", "MemberAttr", "Pick",
    "Port", "RoundOp", "ScatterAddOp", "SortOp", "TableOp", "TakeOp", "YieldOp", "added_by",
    "clear_marks", "declined", "element_type", "erase_unused_tables", "idioms", "maps", "maps_of",
    "mark_added", "mark_replaced", "member", "members", "replaced_by", "set_member", "standing_ops",
]  # fmt: skip

IRREGULAR = Dialect(
    "irregular",
    [
        MapOp, YieldOp, ConstantOp, TakeOp, TableOp, LookupOp, CheckedIndexOp, RoundOp, CompactOp,
        SortOp, ScatterAddOp, HistogramOp, AccumulateOp, GatherOp, DeclinedOp,
    ],
    [MemberAttr],
)  # fmt: skip
