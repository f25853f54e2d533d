"""Running operators that were built for idioms, apart from any kernel."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.sim.ir.cores import run_operator
from gpsimd_compiler.sim.ir.idioms import run_idiom
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument


def meaning(idiom, ins):
    """The outputs of an idiom by its definition in NumPy, as unsigned bits."""
    outs = [np.zeros(tile.shape, tile.dtype.raw.numpy) for tile in idiom.outs]
    bits = [
        np.ascontiguousarray(array).view(tile.dtype.raw.numpy)
        for array, tile in zip(ins, idiom.ins, strict=True)
    ]
    run_idiom(idiom, bits, outs)
    return outs


class BuiltOperator:
    def __init__(self, operator, library):
        self.operator, self.library = operator, library
        self.instructions = None

    def __call__(self, *ins, hbm=()):
        """The outputs as unsigned bits. On xtensa, `library.last_cycles` is then set."""
        types = [nki.tensor_type(tile) for tile in self.operator.body.block.args]
        outs = [np.zeros(tile.shape, tile.dtype.raw.numpy) for tile in types[len(ins) :]]
        if self.library is None:
            bits = [
                np.array(array).view(tile.dtype.raw.numpy).reshape(tile.shape)
                for array, tile in zip(ins, types, strict=False)
            ]
            run_operator(self.operator, bits, outs, hbm)
            return outs
        tiles = [
            TileArgument(
                np.ascontiguousarray(array).view(np.uint8),
                *(tile.dtype, 0, tile.shape[0], 0, ((1, tile.shape[1]),)),
            )
            for array, tile in zip([*ins, *outs], types, strict=True)
        ]
        name = self.operator.symbol
        self.instructions = self.library.call(name, tiles[: len(ins)], tiles[len(ins) :], hbm=hbm)
        return outs


def cpp_of(operator):
    module = ModuleOp([operator.clone()])
    module.verify()
    return print_operators(module)


@contextmanager
def built(operator, on):
    """`on` is interpreter, host or xtensa."""
    if on == "interpreter":
        yield BuiltOperator(operator, None)
        return
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "op.cpp")).write_text(cpp_of(operator))
        with OperatorLibrary.build([source], on) as library:
            yield BuiltOperator(operator, library)
