from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.tables import Product, products
from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.rules.driver import rewrite_maps

_Tables = Mapping[irregular.TableOp, list[Product] | None]


def _compute(
    index: SSAValue, columns: Sequence[Product], builder: BodyBuilder
) -> list[irregular.Pick]:
    """A lane for each of the columns, with each distinct product worked out once."""
    distinct = list(dict.fromkeys((column.factor, column.addend) for column in columns))
    factors, addends = zip(*distinct, strict=True)
    factor = builder.constant(factors, i64, "factor")
    wide = builder.binary(arith.MuliOp, builder.resize(index, 64), factor)
    if any(addends):
        wide = builder.binary(arith.AddiOp, wide, builder.constant(addends, i64, "addend"))
    words = builder.resize(wide, 32), builder.resize(builder.binary(arith.ShRUIOp, wide, 32), 32)
    return [(words[c.high], distinct.index((c.factor, c.addend))) for c in columns]


def _raise_used_columns(tables: _Tables, op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """Lanes taken from a lookup are computed alone, so that unused columns cost nothing."""
    if not isinstance(op, irregular.TakeOp):
        return None
    for source in op.sources:
        lookup = source.owner
        if not isinstance(lookup, irregular.LookupOp) or (columns := tables[lookup.table]) is None:
            continue
        used = [columns[min(lane, len(columns) - 1)] for value, lane in op.picks if value is source]
        builder.location = lookup.location
        computed = iter(_compute(lookup.index, used, builder))
        return builder.take([next(computed) if pick[0] is source else pick for pick in op.picks])
    return None


def _raise_whole_row(tables: _Tables, op: Operation, builder: BodyBuilder) -> SSAValue | None:
    if not isinstance(op, irregular.LookupOp) or (columns := tables[op.table]) is None:
        return None
    if all(isinstance(use.operation, irregular.TakeOp) for use in op.result.uses):
        return None
    return builder.take(_compute(op.index, columns, builder))


@dataclass(frozen=True)
class RaiseTableProducts(ModulePass):
    """Replaces lookups in a table of precomputed products by 64-bit multiplications.

    Preconditions: every column of the table is the low or the high word of `row * a + b` modulo
    2**64, for constants of its own. That is checked on every entry, so one that does not fit
    leaves the table alone. The columns may be in any order, and the two words of a product may be
    in different tables. The bounds check on the index stays.

    Limits: a high word whose low word is in another table is recognised only for `b = 0`.
    Products that are cut into limbs of other sizes are not recognised.
    """

    name = "raise-table-products"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tables = {t: products(t.array) for t in op.ops if isinstance(t, irregular.TableOp)}
        for lookup in op.walk():
            if isinstance(lookup, irregular.LookupOp) and tables[lookup.table] is not None:
                cast(irregular.MapOp, lookup.parent_op()).note_raised("64-bit products")
        rewrite_maps(op, [partial(_raise_used_columns, tables), partial(_raise_whole_row, tables)])
        irregular.erase_unused_tables(op)
