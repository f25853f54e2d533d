"""Made-up results for the instructions that are not evaluated, so that what follows them runs.

Two kernels get the same values from instructions with the same number.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from xdsl.ir import Operation

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.tiles import Array, Tile

KINDS = 3
"""Seeds take turns: any values, small whole numbers, and zeros, which are in bounds as indices."""


@dataclass
class Arbitrary:
    """The state of one run."""

    seed: int
    numbers: Mapping[Operation, int]
    consumed: dict[object, tuple[Operation, Tile]] = field(init=False)
    """What those instructions read. Their results do not depend on it, so it is compared."""
    _runs: Counter[Operation] = field(default_factory=Counter[Operation])

    def __post_init__(self) -> None:
        self.consumed = {}

    def begin(self, op: Operation, inputs: list[Tile]) -> np.random.Generator:
        turn = (self.numbers[op], self._runs[op])
        self._runs[op] += 1
        for position, tile in enumerate(inputs):
            self.consumed[turn, position] = (op, tile.moved(np.copy))
        return np.random.default_rng([self.seed, *turn])

    def values(self, rng: np.random.Generator, dtype: DType, shape: tuple[int, ...]) -> Array:
        if kind := self.seed % KINDS:
            return rng.integers(8 if kind == 1 else 1, size=shape).astype(dtype.numpy)
        if dtype.numpy.kind not in "iu":
            return rng.random(shape, np.float32).astype(dtype.numpy)
        return rng.integers(2**32, size=shape).astype(dtype.numpy)
