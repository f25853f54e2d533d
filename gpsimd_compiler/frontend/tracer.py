"""Runs a kernel's Python against the recording modules, which gives an `nki.kernel`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import CallOp
from gpsimd_compiler.dialects.locations import from_call_stack
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.call_stack import CallStack
from gpsimd_compiler.frontend.errors import blaming_user, describe, legacy_nki, suggestion
from gpsimd_compiler.frontend.imports import scope_of
from gpsimd_compiler.frontend.isa import as_arguments
from gpsimd_compiler.frontend.rebinding import rebound
from gpsimd_compiler.frontend.recorder import Recorder, recorder, verify
from gpsimd_compiler.frontend.stand_in import expect_one_core, nki_modules
from gpsimd_compiler.frontend.tensor import NkiTensor
from gpsimd_compiler.frontend.values import as_dtype, as_integers, as_literal, items_of, plain
from gpsimd_nki.emitter import MarkerEmitter
from gpsimd_nki.sites import handled_by


@dataclass(frozen=True)
class TensorSpec:
    """A tensor argument without its values, which a trace never looks at."""

    dtype: DType
    shape: tuple[int, ...]


def trace(
    kernel: object, inputs: Mapping[str, object], *, expand_markers: bool = False
) -> ModuleOp:
    """A module with one verified `nki.kernel`, specialised for these inputs.

    Arrays and `TensorSpec`s are tensors, and all else is a compile-time constant. Each `gp.call`
    is a `gpsimd.call`, or with `expand_markers` the instructions that AWS's compiler would see.
    """
    with nki_modules(), blaming_user(definition_of(kernel), "tracing the kernel"):
        function = python_function(kernel)
        expect_one_core(kernel)
        given = _with_defaults(inspect.signature(function), inputs)
        on_call = partial(_expand_call, MarkerEmitter()) if expand_markers else _record_call
        namespace = inspect.unwrap(function).__globals__
        with scope_of(namespace), rebound((function, given)), handled_by(on_call):
            module = ModuleOp([_run(function, given)])
        module.verify()
        return module


def python_function(kernel: object) -> Callable[..., object]:
    """The function behind a `@nki.jit`, ours or AWS's."""
    if type(kernel).__module__.startswith("neuronxcc.nki"):
        raise legacy_nki("neuronxcc.nki.jit")
    if (function := _unjitted(kernel)) is None:
        raise InputError(
            f"expected a @nki.jit function as the kernel, found {describe(kernel)}",
            fix="pass the function itself, and its constants as inputs",
        )
    return function


def _unjitted(kernel: object) -> Callable[..., object] | None:
    if isinstance(kernel, partial):
        return None  # its `func` would drop the bound arguments
    function = cast(Any, getattr(kernel, "func", kernel))
    return function if inspect.isfunction(inspect.unwrap(function)) else None


def definition_of(kernel: object) -> SourceLine | None:
    if (function := _unjitted(kernel)) is None:
        return None
    code: CodeType = inspect.unwrap(function).__code__
    return SourceLine(code.co_filename, code.co_firstlineno)


def _with_defaults(signature: inspect.Signature, inputs: Mapping[str, object]) -> dict[str, object]:
    """Every argument, in the order of the parameters."""
    kinds = {each.kind for each in signature.parameters.values()}
    named = {
        name: each.default
        for name, each in signature.parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    for name in inputs:
        if name not in named and inspect.Parameter.VAR_KEYWORD not in kinds:
            raise InputError(
                f"expected inputs named as the kernel's parameters ({', '.join(named)}), "
                f"found '{name}'",
                fix=suggestion(name, named) or f"remove '{name}' from the inputs",
            )
    given = named | dict(inputs)
    for name, value in given.items():
        if value is inspect.Parameter.empty:
            raise InputError(
                f"expected an input for the parameter '{name}', found none",
                fix=f"add '{name}' to the inputs, or give it a default",
            )
    return given


def _parameter(name: str, value: object) -> nki.TensorType | nki.Literal:
    if not isinstance(value, np.ndarray | TensorSpec):
        try:
            return as_literal(value)
        except TypeError:
            return nki.KernelOp.OPAQUE
    tensor = cast(TensorSpec, value)
    dtype = as_dtype(tensor.dtype, f"the type of '{name}'")
    try:
        return nki.TensorType.of(dtype, as_integers(tensor.shape, "a size"), nki.Buffer.hbm)
    except VerifyException as error:
        fix = "pass a number as it is, or a tensor with at least one element and one dimension"
        raise InputError(f"input '{name}': {error}", fix=fix) from error


def _run(function: Callable[..., object], given: Mapping[str, object]) -> nki.KernelOp:
    body = inspect.unwrap(function)
    code: CodeType = body.__code__
    symbol = body.__name__ if body.__name__.isidentifier() else "kernel"
    kernel = nki.KernelOp(symbol, {name: _parameter(name, given[name]) for name in given})
    kernel.location = from_call_stack(
        (SourceLine(Path(code.co_filename).name, code.co_firstlineno),)
    )

    keywords = {name: plain(value) for name, value in given.items()}
    keywords |= {name: NkiTensor(nki.View.whole(arg), name) for name, arg in kernel.tensors.items()}
    positional = [
        keywords.pop(name)
        for name, each in inspect.signature(function).parameters.items()
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    tracing = Recorder(kernel, CallStack(code, inspect.currentframe()))
    with tracing.active():
        returned = function(*positional, **keywords)
    tracing.expect_directly_in(kernel)
    tracing.add(nki.ReturnOp.of({"value": _results(returned)}), "return").location = kernel.location
    return kernel


def _results(returned: object) -> nki.Argument:
    if returned is None:
        return None
    items = items_of(returned)
    views = [_result(item) for item in ([returned] if items is None else items)]
    return views[0] if items is None else views or None


def _result(value: object) -> nki.View:
    if not isinstance(value, NkiTensor) or value.buffer.on_chip:
        raise InputError(
            f"expected the kernel to return tensors in HBM, found {describe(value)}",
            fix="copy each result to an nl.ndarray(..., buffer=nl.shared_hbm), and return those",
        )
    return value.ir


def _call_op(name: object, ins: Sequence[Any], outs: Sequence[Any]) -> CallOp:
    if not isinstance(name, str):
        raise InputError(
            f"gp.call: expected a C identifier as operator, found {describe(name)}",
            fix="pass the name of the operator first, as a string",
        )
    given = {"callee": name, "ins": ins, "outs": outs}
    return CallOp.of(as_arguments(CallOp.SIGNATURE, given, "gp.call"))


def _record_call(name: str, ins: Sequence[Any], outs: Sequence[Any]) -> None:
    recorder().add(_call_op(name, ins, outs), "gp.call")


def _expand_call(
    emitter: MarkerEmitter, name: str, ins: Sequence[Any], outs: Sequence[Any]
) -> None:
    op = _call_op(name, ins, outs)
    verify(op, "gp.call")
    op.erase()
    emitter.emit(name, ins, outs)
