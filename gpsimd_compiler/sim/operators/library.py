"""Compiled operators, ready to be called on NumPy arrays."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators.compiling import require_sources
from gpsimd_compiler.sim.operators.host import HostProgram
from gpsimd_compiler.sim.operators.running import Limits, read_results, write_call
from gpsimd_compiler.sim.operators.tiles import Placement, TileArgument, check, element_bytes
from gpsimd_compiler.sim.operators.xtensa import XtensaProgram
from gpsimd_compiler.target import TRN3

POISON = 0xA5
"""Every byte of an output before the call, so that reading one too early shows."""


class OperatorLibrary:
    """Operators built in a temporary folder, which leaving the `with` block removes."""

    def __init__(
        self, program: HostProgram | XtensaProgram, folder: tempfile.TemporaryDirectory[str]
    ) -> None:
        self._program = program
        self._folder = folder
        self.limits = Limits()
        self.costs = TRN3.cycles
        """What the Xtensa simulator charges."""
        self.uncleared: Collection[str] = ()
        """The operators whose scratch tile is not cleared, so that touching it is an error."""
        self.last_cycles: int | None = None
        """On xtensa, the modelled cycles of the last call, from dispatch to the last return."""
        self.code_bytes: int | None = program.code_bytes
        """On xtensa, the size of the code and its literals, runtime included."""
        self.data_bytes: int | None = program.data_bytes
        """On xtensa, the size of each core's static data, runtime included."""

    @classmethod
    def build(
        cls,
        sources: Sequence[Path],
        on: Literal["host", "xtensa"],
        *,
        cflags: Sequence[str] = (),
        sanitize: bool = False,
    ) -> Self:
        """Compiles `sources`. `sanitize` adds AddressSanitizer and UBSan to a host build."""
        if sanitize and on != "host":
            raise InputError("sanitizers work only on the host", fix="run on host, or drop them")
        require_sources(sources)
        folder = tempfile.TemporaryDirectory(prefix="gpsimd-")
        try:
            if on == "host":
                return cls(HostProgram(sources, Path(folder.name), cflags, sanitize), folder)
            return cls(XtensaProgram(sources, Path(folder.name), cflags), folder)
        except BaseException:
            folder.cleanup()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def call(
        self,
        name: str,
        ins: Sequence[TileArgument],
        outs: Sequence[TileArgument],
        *,
        hbm: Sequence[NDArray[Any]] = (),
    ) -> int | None:
        """Runs an operator and updates the tiles' memory, unless it fails.

        It can read the tensors of `hbm`, if one of its inputs holds `hbm_table(hbm)`.
        Returns the instructions that all cores executed on xtensa, and None on the host.
        """
        _check_arguments(name, ins, outs)
        words = TRN3.scratch_words
        scratch_memory = np.zeros((1, words * DType.int32.size), np.uint8)
        scratch = TileArgument(scratch_memory, DType.int32, 0, 1, 0, ((1, words),))
        placement = Placement([*ins, *outs, scratch])
        instructions = self.call_placed(
            name,
            [placement.placed(tile) for tile in ins],
            [placement.placed(tile) for tile in outs],
            placement.placed(scratch),
            hbm=hbm,
        )
        placement.copy_back()
        return instructions

    def call_placed(
        self,
        name: str,
        ins: Sequence[TileArgument],
        outs: Sequence[TileArgument],
        scratch: TileArgument,
        *,
        hbm: Sequence[NDArray[Any]] = (),
    ) -> int | None:
        """Like `call`, for tiles that have their SBUF addresses: all view one image of SBUF."""
        _check_arguments(name, ins, outs)
        check(scratch, f"the scratch tile of {name}")
        if name not in self._program.operators:
            raise InputError(
                f"there is no operator named {name!r}; the C++ defines "
                + (", ".join(self._program.operators) or "none"),
                fix=f"define it with GPSIMD_OP({name}), or correct the name in gp.call",
            )
        _poison_outputs(ins, outs)
        if is_cleared := name not in self.uncleared:
            element_bytes(scratch)[...] = 0

        tiles = [*ins, *outs, scratch]
        with tempfile.NamedTemporaryFile(dir=self._folder.name, suffix=".call") as file:
            call_file = Path(file.name)
            write_call(call_file, len(ins), tiles, hbm, is_cleared)
            self.last_cycles = instructions = None
            if isinstance(program := self._program, XtensaProgram):
                instructions, self.last_cycles = program.run(
                    name, call_file, self.limits, self.costs
                )
            else:
                program.run(name, call_file, self.limits)
            read_results(call_file, tiles)
        return instructions


def _check_arguments(name: str, ins: Sequence[TileArgument], outs: Sequence[TileArgument]) -> None:
    if len(ins) > TRN3.call_inputs or not 1 <= len(outs) <= TRN3.call_outputs:
        raise InputError(
            f"a call takes up to {TRN3.call_inputs} inputs and 1 to {TRN3.call_outputs} outputs, "
            f"but {name} has {len(ins)} and {len(outs)}",
            fix="pack small tiles together, or split the call",
        )
    for role, tiles in (("input", ins), ("output", outs)):
        for index, tile in enumerate(tiles):
            check(tile, f"{role} {index} of {name}")


def _poison_outputs(ins: Sequence[TileArgument], outs: Sequence[TileArgument]) -> None:
    """Poisons each byte of an output that is not also a byte of an input."""
    inputs = [element_bytes(tile).copy() for tile in ins]
    for tile in outs:
        element_bytes(tile)[...] = POISON
    for tile, contents in zip(ins, inputs, strict=True):
        element_bytes(tile)[...] = contents
