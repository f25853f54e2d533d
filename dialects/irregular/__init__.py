"""The `irregular` dialect: what a region of a kernel means, as values and not as memory."""

from xdsl.ir import Dialect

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
from gpsimd_compiler.dialects.irregular.remark import DeclinedOp, declined

__all__ = [
    "IRREGULAR", "CheckedIndexOp", "ConstantOp", "DeclinedOp", "Feed", "LookupOp", "MapOp",
    "Member", "MemberAttr", "Pick", "Port", "RoundOp", "TableOp", "TakeOp", "YieldOp", "declined",
    "element_type", "erase_unused_tables", "maps", "maps_of", "member", "members", "set_member",
]  # fmt: skip

IRREGULAR = Dialect(
    "irregular",
    [MapOp, YieldOp, ConstantOp, TakeOp, TableOp, LookupOp, CheckedIndexOp, RoundOp, DeclinedOp],
    [MemberAttr],
)
