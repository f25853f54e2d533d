"""Runs a kernel's Python against the recording modules, which gives an `nki.kernel`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import CallOp
from gpsimd_compiler.dialects.locations import from_call_stack
from gpsimd_compiler.frontend.call_stack import CallStack
from gpsimd_compiler.frontend.errors import blaming_user, describe, legacy_nki, suggestion
from gpsimd_compiler.frontend.imports import scope_of
from gpsimd_compiler.frontend.isa import as_arguments
from gpsimd_compiler.frontend.launch import cores_of, tracing_core
from gpsimd_compiler.frontend.rebinding import rebound
from gpsimd_compiler.frontend.recorder import Recorder, is_rehearsal, verify
from gpsimd_compiler.frontend.scheduling import issue
from gpsimd_compiler.frontend.stand_in import nki_modules
from gpsimd_compiler.frontend.tensor import NkiTensor
from gpsimd_compiler.frontend.user_output import quiet_if_repeated
from gpsimd_compiler.frontend.values import as_dtype, as_integers, as_literal, items_of, plain
from gpsimd_compiler.structures import TensorSpec, is_tensor, map_leaves, steps_of, tensors_in
from gpsimd_nki.emitter import MarkerEmitter
from gpsimd_nki.sites import handled_by


def trace(
    kernel: object,
    inputs: Mapping[str, object],
    *,
    cores: int | None = None,
    only: int | None = None,
    expand_markers: bool = False,
) -> ModuleOp:
    """A module with a verified `nki.kernel` for each core, specialised for these inputs.

    Arrays and `TensorSpec`s are tensors, and all else is a compile-time constant. Each `gp.call`
    is a `gpsimd.call`, or with `expand_markers` the instructions that AWS's compiler would see.
    `cores` overrides the subscript in `kernel[2]`. With `only`, that core's program stands alone.
    """
    with nki_modules(), blaming_user(definition_of(kernel), "tracing the kernel"):
        function = python_function(kernel)
        cores = cores_of(kernel, cores)
        given = _with_defaults(inspect.signature(function), inputs)
        on_call = partial(_expand_call, MarkerEmitter()) if expand_markers else _record_call
        namespace = inspect.unwrap(function).__globals__
        with scope_of(namespace), rebound((function, given)), handled_by(on_call):
            traced = range(cores) if only is None else [only]
            programs = [_run(function, given, core, cores) for core in traced]
        for core, program in enumerate(programs if len(programs) > 1 else ()):
            program.assign_core(core)
        module = ModuleOp(list(programs))
        for program in () if is_rehearsal() else programs:
            program.verify(verify_nested_ops=False)  # The recorder has verified those.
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
                fix=f"return '{name}' from a make_inputs(rng), or give it among the inputs, "
                f"as with --arg '{name}=int32[128,512]'",
            )
    return given


def _parameters(given: Mapping[str, object]) -> dict[str, nki.TensorType | nki.Literal]:
    """Each argument, followed by the tensors inside it."""
    parameters: dict[str, nki.TensorType | nki.Literal] = {}
    for name, value in given.items():
        parameters[name] = _parameter(name, value)
        for path, tensor in tensors_in({name: value}).items():
            if steps_of(path, name):
                parameters[path] = _parameter(path, tensor)
    return parameters


def _parameter(name: str, value: object) -> nki.TensorType | nki.Literal:
    if not is_tensor(value):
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


def _run(
    function: Callable[..., object], given: Mapping[str, object], core: int, cores: int
) -> nki.KernelOp:
    body = inspect.unwrap(function)
    code: CodeType = body.__code__
    symbol = body.__name__ if body.__name__.isidentifier() else "kernel"
    kernel = nki.KernelOp(symbol, _parameters(given))
    kernel.location = from_call_stack(
        (SourceLine(Path(code.co_filename).name, code.co_firstlineno),)
    )

    tensors = {name: NkiTensor(nki.View.whole(arg), name) for name, arg in kernel.tensors.items()}
    keywords = {name: map_leaves(name, plain(value), tensors.get) for name, value in given.items()}
    positional = [
        keywords.pop(name)
        for name, each in inspect.signature(function).parameters.items()
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    tracing = Recorder(kernel, CallStack(code, inspect.currentframe()))
    with tracing.active(), tracing_core(core, cores), quiet_if_repeated(f"trace {core}"):
        returned = function(*positional, **keywords)
    tracing.expect_directly_in(kernel)
    tracing.add(_return(returned), "return").location = kernel.location
    return kernel


def _return(returned: object) -> nki.ReturnOp:
    if (items := items_of(returned)) is None:
        return nki.ReturnOp.of({"value": None if returned is None else _result(returned)})
    views = [_result(item) for item in items if item is not None]
    op = nki.ReturnOp.of({"value": views or None})
    if views and (gaps := tuple(at for at, item in enumerate(items) if item is None)):
        op.attributes["gaps"] = nki.LiteralAttr(gaps)
    return op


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
    issue(_call_op(name, ins, outs), "gp.call")


def _expand_call(
    emitter: MarkerEmitter, name: str, ins: Sequence[Any], outs: Sequence[Any]
) -> None:
    op = _call_op(name, ins, outs)
    verify(op, "gp.call")
    op.erase()
    emitter.emit(name, ins, outs)
