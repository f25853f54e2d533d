"""The Scalar Engine: a scale and a bias, then one function."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from gpsimd_compiler.sim.interpreter.floats import (
    Floats,
    compute,
    differ,
    fused_multiply_add,
)
from gpsimd_compiler.sim.interpreter.notes import Notes, Unspecified
from gpsimd_compiler.sim.interpreter.reductions import choose
from gpsimd_compiler.sim.interpreter.tiles import Array, union

SIN_OF_ANY_ANGLE = "nl.sin"
"""Unlike the instruction, the function reduces its argument first."""

_GELU_SLOPE = 1.702
_ERF_STEPS, _ERF_END = 8192, 6


@cache
def _erf_table() -> tuple[Array, Array]:
    """Its value and slope at each step. From the end on it is 1 in float64."""
    points = np.arange(_ERF_END * _ERF_STEPS + 1) / _ERF_STEPS
    values = np.array([math.erf(point) for point in points.tolist()])
    return values, 2 / math.sqrt(math.pi) * np.exp(-points * points)


def _erf(x: Array) -> Array:
    """NumPy has none, and `math.erf` on each element is slow. This is its Taylor series."""
    size = np.minimum(np.abs(x), _ERF_END)
    steps = np.rint(np.fmin(size, _ERF_END) * _ERF_STEPS)
    point, index = steps / _ERF_STEPS, steps.astype(np.intp)
    rest, (values, slopes) = size - point, _erf_table()
    series = rest * (1 - rest * (point - rest * (2 * point * point - 1) / 3))
    return np.copysign(values[index] + slopes[index] * series, x)


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _softplus(x: Array) -> Array:
    return np.logaddexp(0, x)


def _silu_dx(x: Array) -> Array:
    return _sigmoid(x) * (1 + x * _sigmoid(-x))


def _normal_cdf(x: Array) -> Array:
    return (1 + _erf(x / math.sqrt(2))) / 2


def _gelu_tanh(x: Array) -> Array:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


_EXACT: dict[str, np.ufunc] = {
    "sign": np.sign,
    "negative": np.negative,
    "ceil": np.ceil,
    "floor": np.floor,
    "trunc": np.trunc,
}

# The device approximates these, so results are compared with a tolerance. We use float64.
_APPROXIMATED: dict[str, Callable[[Array], Array]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": np.reciprocal,
    "sin": np.sin,
    SIN_OF_ANY_ANGLE: np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "arctan": np.arctan,
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "softplus": _softplus,
    "mish": lambda x: x * np.tanh(_softplus(x)),
    "erf": _erf,
    "erf_dx": lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x),
    "silu": lambda x: x * _sigmoid(x),
    "silu_dx": _silu_dx,
    "gelu": lambda x: x * _normal_cdf(x),
    "gelu_dx": lambda x: _normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
    "gelu_apprx_tanh": _gelu_tanh,
    "gelu_apprx_sigmoid": lambda x: x * _sigmoid(_GELU_SLOPE * x),
    "gelu_apprx_sigmoid_dx": lambda x: _silu_dx(_GELU_SLOPE * x),
}

# As AWS documents them; that of the reciprocal is for the magnitude.
_VALID_INPUTS = {
    "log": (2.0**-64, 2.0**64),
    "sqrt": (2.0**-116, 2.0**118),
    "rsqrt": (2.0**-87, 2.0**97),
    "reciprocal": (2.0**-42, 2.0**42),
    "sin": (-math.pi, math.pi),
    "arctan": (-math.pi / 2, math.pi / 2),
}


def activate(
    function: str,
    x: Floats,
    scale: Floats,
    bias: Floats,
    notes: Notes,
    slope: Floats | None = None,
    *,
    known_fused: bool,
) -> Floats:
    """`function(x * scale + bias)`. Unless `known_fused`, the product may have been rounded."""
    undefined = union(x.undefined, scale.undefined, bias.undefined)
    fused = fused_multiply_add(x.values, scale.values, bias.values)
    result = apply(function, Floats(fused, undefined), notes, slope)
    if known_fused or function in _APPROXIMATED:
        return result
    unfused = apply(function, Floats(x.values * scale.values + bias.values), notes, slope)
    differs = differ(result.values, unfused.values)
    return result.spoiled(notes.doubt(differs, "the Scalar Engine may fuse the scale and bias"))


def apply(function: str, x: Floats, notes: Notes, slope: Floats | None = None) -> Floats:
    match function:
        case "copy":
            return x
        case "relu" | "abs" | "square":
            return compute(function, notes, x)
        case _ if function in _EXACT:
            return Floats(_EXACT[function](x.values), x.undefined)
        case "prelu" if slope is not None:
            return choose(x.values < 0, compute("multiply", notes, x, slope), x)
        case "prelu":
            no_slope = notes.doubt(x.values < 0, "prelu has no documented slope here")
            return compute("relu", notes, x).spoiled(no_slope)
        case _ if function in _APPROXIMATED:
            return _approximated(function, x, notes)
        case _:
            raise Unspecified(f"{function} is not evaluated")


def _approximated(function: str, x: Floats, notes: Notes) -> Floats:
    values = _APPROXIMATED[function](x.values.astype(np.float64)).astype(np.float32)
    if function not in _VALID_INPUTS:
        return Floats(values, x.undefined)
    least, most = _VALID_INPUTS[function]
    tested = np.abs(x.values) if function == "reciprocal" else x.values
    invalid = ~((tested >= least) & (tested <= most))
    doubt = notes.doubt(invalid, f"an input is outside the valid range of {function}")
    return Floats(values, union(x.undefined, doubt))
