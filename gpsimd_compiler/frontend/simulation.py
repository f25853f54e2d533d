"""`nki.simulate`, for the tests and references in kernel files, on our interpreter."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import cast

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.conversion import as_argument
from gpsimd_compiler.frontend.tracer import python_function, trace
from gpsimd_compiler.sim.interpreter import Interpreter
from gpsimd_compiler.structures import map_leaves, tensors_in


def simulated(kernel: object, /, *positional: object, **keywords: object) -> object:
    """What the kernel returns, as arrays. Arrays that it writes in place are changed."""
    given = _by_name(inspect.signature(python_function(kernel)).bind(*positional, **keywords))
    inputs = {name: map_leaves(name, value, as_argument) for name, value in given.items()}
    programs = nki.kernels(trace(kernel, inputs))
    execution = Interpreter(*programs).run(inputs)
    for path, array in tensors_in(given).items():
        if path in execution.written:
            array[...] = execution.written[path].values

    results: list[object] = [np.array(output.values) for output in execution.outputs]
    returned = cast(nki.ReturnOp, programs[0].body.block.last_op)
    if not isinstance(returned.arguments["value"], list):
        return results[0] if results else None
    for gap in returned.gaps:
        results.insert(gap, None)
    return tuple(results)


def _by_name(bound: inspect.BoundArguments) -> Mapping[str, object]:
    named = dict(bound.arguments)
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            named |= named.pop(name, {})
    return named
