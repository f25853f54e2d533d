"""What the standard pipeline ensures by its order, and a custom one must be checked for."""

from __future__ import annotations

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.passes import ModulePass

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.lowering.plan import calls, is_hand_written

SEE_STANDARD = "--print-pipeline shows the standard order"

_MAKING_MAPS = ("find-regions", "lift-regions", "merge-regions")
_ONLY_ONCE = ("find-regions", "lift-regions", "insert-calls")
_NEEDS = {"lift-regions": "find-regions"}


def _misplaced(problem: str, fix: str = SEE_STANDARD) -> InputError:
    return InputError(f"expected the pipeline to have {problem}", fix=fix)


def check_order(names: Sequence[str]) -> None:
    """Refuses the orders whose harm the IR would not show."""
    is_selected = False
    for position, name in enumerate(names):
        earlier = names[:position]
        if name in _ONLY_ONCE and name in earlier:
            raise _misplaced(f"{name} only once")
        if name in _NEEDS and _NEEDS[name] not in earlier:
            raise _misplaced(f"{_NEEDS[name]} before {name}")
        if name in (*_MAKING_MAPS, "select-regions") and "insert-calls" in earlier:
            raise _misplaced(f"{name} before insert-calls, found it after")
        if (
            name == "schedule-operators"
            and "find-regions" in names
            and "insert-calls" not in earlier
        ):
            raise _misplaced("insert-calls before schedule-operators")
        if name == "select-idioms" and "find-regions" in earlier:
            raise _misplaced("select-idioms before find-regions, found it after")
        if name == "insert-calls" and not is_selected:
            raise _misplaced(
                "select-regions before insert-calls, and after the passes that find, lift and "
                "merge regions: it checks that operators fit the machine",
                fix="select-regions{offload=always} does that and ignores the price",
            )
        is_selected = name == "select-regions" or (is_selected and name not in _MAKING_MAPS)


def check_before(each: ModulePass, module: ModuleOp) -> None:
    is_pending = any(irregular.added_by(op) for k in nki.kernels(module) for op in k.body.ops)
    if is_pending and each.name in (*_MAKING_MAPS, "select-regions", "insert-calls"):
        raise _misplaced(f"select-idioms between the passes that propose idioms and {each.name}")
    if each.name not in ("select-regions", "schedule-operators"):
        return
    if each.name == "select-regions" and _unlifted(module):
        raise _misplaced("lift-regions between find-regions and select-regions")
    for region in irregular.maps(module):
        if any(result.type == i64 for op in region.block.ops for result in op.results):
            raise _misplaced(
                f"no 64-bit values left at {each.name}, found some in @{region.symbol}",
                fix="put expand-wide-arithmetic before it, and after the raising passes",
            )


def preconditions(each: ModulePass) -> str:
    """From its docstring, as advice."""
    stated = re.search(r"(?s)Preconditions: (.*?)(\n\n|$)", inspect.getdoc(each) or "")
    return f"it needs: {' '.join(stated[1].split())} {SEE_STANDARD}" if stated else SEE_STANDARD


def _unlifted(module: ModuleOp) -> bool:
    marked = {name for kernel in nki.kernels(module) for name in irregular.members(kernel)}
    return bool(marked - {region.symbol for region in irregular.maps(module)})


@dataclass(frozen=True)
class CheckFinished(ModulePass):
    """Ends a custom pipeline: the emitters need every region to be a call and an operator."""

    name = "check-finished"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernel = nki.only_kernel(op)
        called = {call.callee for call in calls(kernel) if not is_hand_written(call)}
        maps = {region.symbol for region in irregular.maps(op)}
        operators = {inner.symbol for inner in op.ops if isinstance(inner, gpsimd.OperatorOp)}
        if any(irregular.added_by(inner) for inner in kernel.body.ops):
            raise _misplaced("select-idioms after the passes that propose idioms")
        if any(HBM_TABLE in inner.attributes for inner in kernel.body.ops):
            raise _misplaced("map-hbm after select-idioms, since an operator reads HBM")
        if _unlifted(op):
            raise _misplaced("lift-regions after find-regions, but regions are left with no map")
        for symbol in sorted(maps - called):
            raise _misplaced(
                "select-regions, insert-calls and schedule-operators after lift-regions, "
                f"but the map @{symbol} is left over",
                fix=f"{SEE_STANDARD}; to see the IR part of the way, use gpsimd-opt",
            )
        for symbol in sorted(called - operators):
            raise _misplaced(
                f"schedule-operators after insert-calls, but the call of @{symbol} has no operator"
            )
        for symbol in sorted(operators - called):
            raise _misplaced(f"a call from insert-calls for the operator @{symbol}, found none")
