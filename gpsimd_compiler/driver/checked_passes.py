"""Running a pass without trusting it."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.user_passes import definition
from gpsimd_compiler.frontend.errors import blaming_user


def apply_checked(each: ModulePass, context: Context, module: ModuleOp) -> None:
    with blaming_user(definition(each), f"running the pass {each.name}"):
        each.apply(context, module)
    if (fault := invalid_ir(module)) is not None:
        raise InputError(
            f"the pass {each.name} left invalid IR: {fault}",
            where=definition(each),
            fix="correct what it builds; `gpsimd-opt --disable-verify` prints the result",
        )


def first_invalid(module: ModuleOp) -> Operation | None:
    for op in module.walk(region_first=True):
        try:
            op.verify(verify_nested_ops=False)
        except Exception:  # A verifier may trip over IR that no parser would have let through.
            return op
    return None


def invalid_ir(module: ModuleOp) -> str | None:
    try:
        module.verify()
        target_of(module)
    except Exception as error:
        if (op := first_invalid(module)) is None:
            return str(error)
        line = source_line(op)
        return f"{op.name}{f' from {line}' if line is not None else ''}: {error}"
    return None
