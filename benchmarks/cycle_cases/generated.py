"""Varied generated operators, with their cycles by the static estimate and by the simulator."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith, builtin
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.parser import Parser

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.irregular.packing import packs
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.passes.analysis.operator_cycles import estimate
from gpsimd_compiler.passes.chunk_wide_regions import ChunkWideRegions
from gpsimd_compiler.passes.pipeline import deciding_passes
from gpsimd_compiler.passes.schedule_operators import ScheduleOperators
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument
from gpsimd_compiler.target import TRN3

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name: str, offload: Offload, **sizes: int) -> ModuleOp:
    file = load_kernel_file(EXAMPLES / f"{name}.py")
    module = replace(Job.of_file(file), sizes=sizes).module()
    for each in deciding_passes(offload):
        each.apply(Context(), module)
    return module


def written(tiles: Sequence[int], ins: str, outs: str, body: str, tables: str = "") -> ModuleOp:
    context = Context()
    for dialect in (builtin.Builtin, arith.Arith, nki.NKI, irregular.IRREGULAR, gpsimd.GPSIMD):
        context.load_dialect(dialect)
    text = f"{tables}\nirregular.map @f tiles {list(tiles)} ({ins}) -> ({outs}) {{{body}}}"
    module = Parser(context, text).parse_module()
    ChunkWideRegions().apply(context, module)
    return module


def _lookups() -> ModuleOp:
    table = f"irregular.table @t : !nki.tensor<int32[100, 3], hbm> = {list(range(0, 2100, 7))}"
    body = """
        %i = irregular.checked_index %x below 100
        %row = irregular.lookup @t[%i] : i32
        %r = arith.xori %row, %y : i32
        irregular.yield %r : i32"""
    return written([128] * 4, "%x: int32[1] in [0, 99], %y: int32[3]", "int32[3]", body, table)


_MIX = """
    %k = arith.constant 1540483477 : i32
    %n = arith.constant 13 : i32
    %p = arith.muli %x, %k : i32
    %s = arith.shrui %p, %n : i32
    %r = arith.xori %p, %s : i32
    irregular.yield %r : i32"""
_FLOAT = """
    %k = arith.constant 0.3 : f32
    %f = arith.sitofp %x : i32 to f32
    %p = arith.mulf %f, %k : f32
    %s = arith.addf %p, %y : f32
    %m = arith.maximumf %s, %y : f32
    %r = irregular.round %m
    irregular.yield %r : i32"""
_NARROW = """
    %less = arith.cmpi slt, %x, %y : i32
    %d = arith.subi %y, %x : i32
    %r = arith.select %less, %d, %x : i32
    %b = arith.andi %r, %x : i32
    irregular.yield %r, %b : i32, i32"""


def _mix(tiles: Sequence[int], lanes: int) -> ModuleOp:
    return written(tiles, f"%x: int32[{lanes}]", f"int32[{lanes}]", _MIX)


CASES: dict[str, Callable[[], ModuleOp]] = {
    "n-gram hash, 10 x 6": partial(example, "ngram_hash", "auto", sequences=10, rows=6),
    "n-gram hash, 1 x 200": partial(example, "ngram_hash", "auto", sequences=1, rows=200),
    "n-gram hash, 1 x 1024": partial(example, "ngram_hash", "auto", sequences=1, rows=1024),
    "Philox": partial(example, "philox", "always"),
    "soft-float, 128 x 16": partial(
        written, [128], "%x: int32[16] in [-99999, 99999], %y: float32[16]", "int32[16]", _FLOAT
    ),
    "8 and 16 bits, 256 x 40": partial(
        written, [128] * 2, "%x: uint8[40], %y: int16[40]", "int16[40], uint8[40]", _NARROW
    ),
    "lookups, 512 x 3": _lookups,
    "tiny, 8 x 4": partial(_mix, [8], 4),
    "wide, 128 x 1024": partial(_mix, [128], 1024),
    "chunked, 3 x 8192": partial(_mix, [3], 8192),
}


class Comparison(NamedTuple):
    estimated: float
    simulated: int


def _tiles(
    ports: Sequence[irregular.Port], tiles: Sequence[SSAValue], rng: np.random.Generator
) -> list[TileArgument]:
    """Random values, within the ports' bounds if they have any."""
    arguments: list[TileArgument] = []
    for pack, tile in zip(packs(ports), tiles, strict=True):
        partitions, elements = nki.tensor_type(tile).shape
        rows, columns = partitions * elements // pack.width, []
        for port in (ports[number] for number in pack.columns):
            if port.dtype.is_integer:
                low, high = port.bounds or (0, min(port.dtype.limits[1], 50_000))
                values = rng.integers(low, high + 1, (rows, port.lanes))
            else:
                values = rng.uniform(-1000, 1000, (rows, port.lanes))
            columns.append(values.astype(port.dtype.numpy).view(np.uint8))
        memory = np.hstack(columns).reshape(partitions, -1)
        arguments.append(TileArgument(memory, pack.dtype, 0, partitions, 0, ((1, elements),)))
    return arguments


def compare(module: ModuleOp) -> Comparison:
    """Schedules the maps of a module, and calls each operator once."""
    for number, region in enumerate(irregular.maps(module)):
        region.sym_name = builtin.StringAttr(f"operator_{number}")
    ports = {region.symbol: (region.inputs, region.outputs) for region in irregular.maps(module)}
    ScheduleOperators().apply(Context(), module)
    operators, rng, simulated = gpsimd.operators(module), np.random.default_rng(0), 0
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "op.cpp"
        source.write_text(print_operators(module))
        with OperatorLibrary.build([source], "xtensa") as library:
            for operator in operators:
                inputs, outputs = ports[operator.symbol]
                ins, outs = _tiles(inputs, operator.ins, rng), _tiles(outputs, operator.outs, rng)
                library.call(operator.symbol, ins, outs)
                simulated += library.last_cycles or 0
    ns = sum(estimate(operator, TRN3).ns for operator in operators)
    return Comparison(ns * TRN3.timing.gpsimd_ghz, simulated)
