"""Runs small kernels, and rounds with fractions, so that no expected value comes from NumPy."""

import importlib
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.stand_in import nki_modules
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.sim.interpreter import Interpreter

with nki_modules():
    nl = importlib.import_module("nki.language")
    nisa = importlib.import_module("nki.isa")

U = None
"""An undefined element."""
INF, NAN = math.inf, math.nan
BIG = 2**24
INT_MIN, INT_MAX, UINT_MAX = -(2**31), 2**31 - 1, 2**32 - 1


class Data(NamedTuple):
    """The contents of a tile: a row or a list of rows, with U for what is never written."""

    values: list
    dtype: str


def i32(*values):
    return Data(list(values), "int32")


def u32(*values):
    return Data(list(values), "uint32")


def f32(*values):
    return Data(list(values), "float32")


def empty(dtype, *shape, buffer="sbuf", address=None):
    return nl.ndarray(shape, DType(dtype), getattr(nl, buffer), address=address)


def hbm(data):
    array = np.atleast_2d(np.array(data.values, object))
    array[array == U] = 0
    return nl.shared_constant(array.astype(DType(data.dtype).numpy))


def tile(data):
    source, array = hbm(data), np.atleast_2d(np.array(data.values, object))
    result = empty(data.dtype, *array.shape)
    if U not in array:
        nisa.dma_copy(result, source)
        return result
    for row, lane in np.argwhere(array != U).tolist():
        nisa.dma_copy(
            result[row : row + 1, lane : lane + 1], source[row : row + 1, lane : lane + 1]
        )
    return result


def published(view):
    result = empty(str(view.dtype), *view.shape, buffer="shared_hbm")
    nisa.dma_copy(result, view)
    return result


class Seen:
    """A result as Python lists. A single row stands for itself."""

    def __init__(self, result):
        def listed(array):
            return (array[0] if len(array) == 1 else array).tolist()

        wide = result.values.astype(np.int64 if result.values.dtype.kind in "iu" else np.float64)
        self.likely = listed(wide)
        self.known = listed(np.where(result.defined, wide.astype(object), U))
        self.bits = listed(result.values.view(f"u{result.values.itemsize}"))
        self.why = "\n".join(result.why)


def interpreter(function, inputs=None, assume=()):
    kernel = nki.only_kernel(trace(function, inputs or {}))
    for name in assume:
        kernel.body.block.insert_op_before(nki.AssumeOp(name), kernel.body.block.first_op)
    return Interpreter(kernel)


def run(body, assume=(), **options):
    """What a function without arguments leaves in the tile, or the tiles, that it returns."""

    def kernel():
        views = body()
        return [published(view) for view in (views if isinstance(views, tuple) else [views])]

    seen = [Seen(out) for out in interpreter(kernel, assume=assume).run({}, **options).outputs]
    return seen[0] if len(seen) == 1 else seen


def once(instruction, dtype, *arguments, shape=None, buffer="sbuf", assume=(), **keywords):
    """`nisa.<instruction>(dst, ...)`, by default into a tile shaped like the first `Data`."""

    def loaded(argument):
        return tile(argument) if isinstance(argument, Data) else argument

    def body():
        first = next((each for each in arguments if isinstance(each, Data)), None)
        dst = empty(dtype, *(shape or np.atleast_2d(first.values).shape), buffer=buffer)
        named = {name: loaded(argument) for name, argument in keywords.items()}
        getattr(nisa, instruction)(dst, *map(loaded, arguments), **named)
        return dst

    return run(body, assume)


def nearest(exact, digits=24, least_exponent=-126):
    """The float of so many binary digits that is nearest to a number, with ties to even."""
    exact = Fraction(exact)
    exponent = least_exponent
    while abs(exact) >= Fraction(2) ** (exponent + 1):
        exponent += 1
    spacing = Fraction(2) ** (exponent - digits + 1)
    return float(round(exact / spacing) * spacing)


def saturated(exact, least=INT_MIN, most=INT_MAX):
    return min(max(round(Fraction(exact)), least), most)


def signed(value):
    return (value - INT_MIN) % 2**32 + INT_MIN


def random_floats(rng, count, spread=20):
    return [
        math.ldexp(rng.randrange(-BIG, BIG), rng.randint(-24 - spread, -24 + spread))
        for _ in range(count)
    ]


def random_words(rng, count):
    """Signed, and of every magnitude."""
    return [rng.randint(INT_MIN, INT_MAX) >> rng.randrange(32) for _ in range(count)]
