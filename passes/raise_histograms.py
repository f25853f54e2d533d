from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.dialects.nki.symbols import COMPARISONS
from gpsimd_compiler.passes.editing.remarks import decline_idiom
from gpsimd_compiler.passes.histograms.formulas import compared_floats
from gpsimd_compiler.passes.histograms.matching import Matcher, Miss
from gpsimd_compiler.passes.histograms.rewriting import propose

_STEPS = {*COMPARISONS, "relu", "maximum", "minimum", "sign"}
_MOST_KEYS_FOR_ONE_CORE = 512


def _may_count(ops: Sequence[Operation]) -> bool:
    """Keys from outside must reach a reduction, and an operator that is flat somewhere."""
    is_fixed: dict[SSAValue, bool] = {}
    keyed: set[SSAValue] = set()
    reduces = has_step = False
    for op in ops:
        if not isinstance(op, nki.InstructionOp):
            if op.regions or isinstance(op, nki.ArgumentsOp):
                is_fixed |= {value: False for inner in op.walk() for value in inner.operands}
            continue
        views = [(a, a.target) for a in op.accesses() if isinstance(a.target, nki.View)]
        read = [(a, view) for a, view in views if a.effect is not nki.Effect.WRITE]
        varying = [(a, view) for a, view in read if not is_fixed.get(view.tensor)]
        floats = compared_floats(op)
        has_keys = any(
            view.tensor in keyed
            or (view.dtype.is_integer and not a.parameter.endswith(".index"))
            or view in floats
            for a, view in varying
        )
        for view in (view for a, view in views if a.effect is not nki.Effect.READ):
            was_fixed = is_fixed.get(view.tensor, view.buffer.on_chip)
            is_fixed[view.tensor] = was_fixed and not (varying or op.uses_hidden_state)
            if has_keys:
                keyed.add(view.tensor)
        if has_keys:
            reduces |= op.instruction.endswith(("reduce", "matmul")) or op.uses_hidden_state
            has_step |= not _STEPS.isdisjoint(op.operators)
    return reduces and has_step


@dataclass(frozen=True)
class RaiseHistograms(ModulePass):
    """Proposes `irregular.histogram` for many counts over the same keys.

    The kernel is run on formulas. A count is a sum, by any reduction or a product with ones, of a
    formula that is +0.0 outside a set of keys and one positive number inside: of each key, or of
    the maximum, minimum or sum over a group of them. Interval arithmetic proves that for every key
    of the type, so no spelling is matched and nothing is assumed. Constant factors and running
    sums are included as far as no rounding can change them.

    Preconditions: none.

    Limits: keys come from tiles of up to 2^18 elements that are not placed by hand, outside
    run-time loops. They are integers, or float32s that are compared as they are and then counted by
    their bits. A group is a run of neighbours in a row. Bins are disjoint, or for single keys also
    nested. A formula has up to 64 steps and some 32 stretches of keys. Each row or column of
    results counts one set of keys, so a separate histogram for each partition is left alone.
    """

    name = "raise-histograms"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            if not _may_count(ops := irregular.standing_ops(kernel)):
                continue
            for found in list(Matcher(ops).histograms()):
                if isinstance(found, Miss):
                    members = [ops[step] for step in found.members]
                    decline_idiom(op, members, "a histogram", found.reason)
                    continue
                propose(kernel, ops, found, shares=1)
                keys, cores = found.keys, target_of(op).cores
                if keys.rows > 1 and keys.rows * keys.columns > _MOST_KEYS_FOR_ONE_CORE:
                    propose(kernel, ops, found, shares=min(cores, keys.rows))
