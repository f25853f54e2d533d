"""Kernels that are written step by step, in the shape that some pass looks for.

Between any two steps there may be an intruder: an instruction that reads or changes something that
the pass wants to move or drop.
"""

import random

import numpy as np

from fuzz.program import Program
from gpsimd_compiler.dtypes import DType

_HEADER = """\
import nki.isa as nisa
import nki.language as nl


def load(view):
    tile = nl.ndarray(view.shape, view.dtype)
    nisa.dma_copy(tile, view)
    return tile


def cast(view, dtype):
    tile = nl.ndarray(view.shape, dtype)
    nisa.tensor_copy(tile, view)
    return tile


def scalar(view, op, operand):
    tile = nl.ndarray(view.shape, view.dtype)
    nisa.tensor_scalar(tile, view, op, operand)
    return tile


def pair(left, op, right):
    tile = nl.ndarray(left.shape, left.dtype)
    nisa.tensor_tensor(tile, left, right, op)
    return tile


def saved(view):
    out = nl.ndarray(view.shape, view.dtype, nl.shared_hbm)
    nisa.dma_copy(out, view)
    return out


"""
SLOW_GATHERS = {"timing.indirect_issue_ns": 1e5}
SLOW_DMAS = {"timing.indirect_issue_ns": 1e6, "timing.direct_issue_ns": 2e4}


class Sketch:
    def __init__(self, seed, intrusions=(0, 0.03, 0.08, 0.2)):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.lines, self.inputs, self.frozen, self.ranges = ["outs, pins = [], []"], {}, [], {}
        self.assume, self.machine = ["masked-is-zero"], {}
        self.exposed = []
        """Tiles and tensors for intruders, as (name, rows, columns)."""
        self._intrusion = self.pick(intrusions)
        self._pinning = self.pick([0, 0, 0, 0.08])
        self._forgetting = self.pick([0] * 15 + [0.2])
        """How often a DMA is left out, so that indices and masks are undefined."""
        self._placing, self._address = self.chance(0.08), 0

    def chance(self, probability):
        return self.random.random() < probability

    def parameter(self, array, frozen=False):
        self.inputs[name := f"p{len(self.inputs)}"] = array
        self.frozen += [name] * frozen
        return name

    def table(self, rows, width, dtype):
        return self.parameter(self.rng.integers(1, 30, (rows, width)).astype(DType(dtype).numpy))

    def let(self, expression, shape=None):
        """With a `shape`, intruders may touch it."""
        self.lines.append(f"{(name := f't{len(self.lines)}')} = {expression}")
        self.exposed += [(name, *shape)] if shape else []
        return name

    def tile(self, rows, columns, dtype):
        """Tiles that are placed by hand overlap now and then."""
        place = ""
        if self._placing:
            self.assume = ["masked-is-zero", "placed-tiles"]
            self._address += self.pick([0, 4, 256, 256, 256, 256])
            place = f", address=(0, {self._address})"
        return self.let(f"nl.ndarray(({rows}, {columns}), nl.{dtype}{place})")

    def dma(self, dst, src, options=""):
        line = f"nisa.dma_copy({dst}, {src}{options})"
        if self.chance(self._pinning):
            named = f"{line[:-1]}, name='n{len(self.lines)}')"
            waiting = f"pins.append({line}); pins[1:] and pins[-1].depends_on(pins[-2])"
            line = self.pick([named, f"with nl.no_reorder(): {line}", waiting, waiting])
        self.lines += [line] * (not self.chance(self._forgetting))
        self.intrude()

    def part(self, name, rows, columns):
        height, width = self.pick([min(rows, 128), 1, min(rows, 3)]), self.pick([1, columns])
        left = self.random.randint(0, columns - width)
        return f"{name}[:{height}, {left}:{left + width}]", (height, width)

    def intrude(self):
        if not self.exposed or not self.chance(self._intrusion):
            return
        name, *extent = self.pick(self.exposed[-4:] if self.chance(0.5) else self.exposed)
        part, shape = self.part(name, *extent)
        if self.chance(0.45):
            self.lines.append(f"outs.append(saved(load({part})))")
            return
        new = self.let(f"nl.ndarray({shape}, {name}.dtype)")
        self.lines.append(f"nisa.memset({new}, {self.pick([0, 1, 2])})")
        write = f"nisa.dma_copy({part}, {new})"
        in_loop = f"nl.fori_loop(0, {self.pick([0, 2])}, lambda _: {write})"
        self.lines.append(in_loop if self.chance(0.12) else write)

    def program(self):
        body = "".join(f"    {line}\n" for line in (*self.lines, "return outs"))
        text = f"{_HEADER}def kernel({', '.join(self.inputs)}):\n{body}"
        promises = tuple(self.frozen), self.ranges, tuple(self.assume)
        return Program(text, self.inputs, *promises, machine=self.machine)
