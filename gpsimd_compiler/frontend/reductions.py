"""The functions of `nki.language` that reduce a tile's last dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.allocation import ndarray, record_guess, tile_like
from gpsimd_compiler.frontend.elementwise import OPERATORS, spread
from gpsimd_compiler.frontend.isa import record
from gpsimd_compiler.frontend.tensor import NkiTensor, as_tensor
from gpsimd_compiler.frontend.values import as_integer, as_integers


class _Reduction:
    """One call's tile and axes, and steps on them. Intermediate tiles are float32."""

    def __init__(self, function: str, x: object, axis: object, *, is_guess: bool = False) -> None:
        self.x = as_tensor(x, f"'x' of nl.{function}")
        rank, given = self.x.ndim, as_integers(axis, f"'axis' of nl.{function}")
        self._axes = sorted(each + rank if each < 0 else each for each in given)
        if not 0 < len(given) < rank or self._axes != list(range(rank - len(given), rank)):
            raise InputError(
                f"expected the last free dimensions as 'axis' of nl.{function}, found {axis!r}",
                fix=f"the tile has shape {self.x.shape}; permute or transpose it first",
            )
        self.count = math.prod(self.x.shape[self._axes[0] :])
        self.emit: Callable[..., object] = partial(record_guess, function) if is_guess else record

    def result(self, dtype: object, keepdims: bool) -> NkiTensor:
        kept = self.x.shape[: self._axes[0]]
        ones = len(self._axes) if keepdims else int(len(kept) == 1)
        return ndarray((*kept, *[1] * ones), self.x.dtype if dtype is None else dtype)

    def like_x(self, dtype: object = DType.float32) -> NkiTensor:
        return tile_like(self.x, dtype)

    def reduce(self, operator: str, data: NkiTensor, into: NkiTensor | None = None) -> NkiTensor:
        dst = self.result(DType.float32, keepdims=True) if into is None else into
        self.emit("tensor_reduce", dst, OPERATORS[operator], data, self._axes)
        return dst

    def mean(self, data: NkiTensor, into: NkiTensor | None = None) -> NkiTensor:
        total = self.reduce("add", data)
        dst = tile_like(total) if into is None else into
        self.emit("tensor_scalar", dst, total, OPERATORS["multiply"], 1 / self.count)
        return dst

    def combine(
        self, operator: str, left: NkiTensor, right: NkiTensor, dtype: object = DType.float32
    ) -> NkiTensor:
        dst, right = self.like_x(dtype), spread(right, self.x.shape)
        self.emit("tensor_tensor", dst, left, right, OPERATORS[operator])
        return dst

    def activation(self, name: str, data: NkiTensor) -> NkiTensor:
        self.emit("activation", dst := tile_like(data, DType.float32), OPERATORS[name], data)
        return dst


def _plain(name: str, operator: str) -> Callable[..., NkiTensor]:
    def function(
        x: object, axis: object, dtype: object = None, keepdims: bool = False
    ) -> NkiTensor:
        steps = _Reduction(name, x, axis)
        return steps.reduce(operator, steps.x, steps.result(dtype, keepdims))

    function.__name__ = function.__qualname__ = name
    return function


def _all(x: object, axis: object, dtype: object = None) -> NkiTensor:
    steps = _Reduction("all", x, axis)
    truths = OPERATORS["not_equal"](x, 0, DType.uint8)
    return steps.reduce("minimum", truths, steps.result(dtype, keepdims=False))


def mean(x: object, axis: object, dtype: object = None, keepdims: bool = False) -> NkiTensor:
    steps = _Reduction("mean", x, axis, is_guess=True)
    return steps.mean(steps.x, steps.result(dtype, keepdims))


def var(x: object, axis: object, dtype: object = None, keepdims: bool = False) -> NkiTensor:
    """NKI keeps the dimensions whatever `keepdims` says."""
    steps = _Reduction("var", x, axis, is_guess=True)
    deviations = steps.combine("subtract", steps.x, steps.mean(steps.x))
    return steps.mean(steps.activation("square", deviations), steps.result(dtype, keepdims=True))


def softmax(x: object, axis: object = -1, dtype: object = None) -> NkiTensor:
    steps = _Reduction("softmax", x, axis, is_guess=True)
    shifted = steps.combine("subtract", steps.x, steps.reduce("maximum", steps.x))
    powers = steps.activation("exp", shifted)
    total = steps.reduce("add", powers)
    steps.emit("reciprocal", scale := tile_like(total), total)
    return steps.combine("multiply", powers, scale, dtype)


def rms_norm(
    x: object,
    w: object,
    axis: object,
    n: object,
    epsilon: float = 1e-06,
    dtype: object = None,
    compute_dtype: object = None,
) -> NkiTensor:
    steps = _Reduction("rms_norm", x, axis, is_guess=True)
    inner = DType.float32 if compute_dtype is None else compute_dtype
    if (count := as_integer(n, "'n' of nl.rms_norm")) < 1:
        raise InputError(f"expected a positive 'n' of nl.rms_norm, found {count}")
    total = steps.reduce("add", steps.combine("multiply", steps.x, steps.x, inner))
    scaled = (OPERATORS["multiply"], 1 / count, False, OPERATORS["add"], epsilon)
    steps.emit("tensor_scalar", mean_square := tile_like(total), total, *scaled)
    normal = steps.combine("multiply", steps.x, steps.activation("rsqrt", mean_square), inner)
    return steps.combine("multiply", normal, as_tensor(w, "'w' of nl.rms_norm"), dtype)


REDUCTIONS: Mapping[str, Callable[..., NkiTensor]] = {
    "sum": _plain("sum", "add"),
    "prod": _plain("prod", "multiply"),
    "max": _plain("max", "maximum"),
    "min": _plain("min", "minimum"),
    "all": _all,
    **{function.__name__: function for function in (mean, var, softmax, rms_norm)},
}
