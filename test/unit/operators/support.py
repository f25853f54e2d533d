from pathlib import Path

import numpy as np

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators import TileArgument

SOURCES = Path(__file__).with_name("sources")
POISON = 0xA5A5A5A5


def tile(array):
    """All of a two-dimensional array, which a call then updates."""
    partitions, elements = array.shape
    memory = array.view(np.uint8)
    return TileArgument(memory, DType.of(array.dtype), 0, partitions, 0, ((1, elements),))


def call(library, name, ins, shape, dtype=np.uint32):
    """Calls an operator on whole arrays, and returns its one output."""
    output = np.zeros(shape, dtype)
    library.call(name, [tile(array) for array in ins], [tile(output)])
    return output
