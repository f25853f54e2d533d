"""From the markers that `gp.call` emits for the hash to its operator at the recovered addresses."""

import json
import struct
from dataclasses import replace

import numpy as np
from support.cli import HASH, SMALL_HASH, gpsimd
from support.frontend import SMALL_SIZES
from support.neff import assembler as asm
from support.neff.assembler import Call, Region
from support.neff.judge import faults_of, library_of, neff_of
from support.neff.scheduler import Program

import gpsimd_compiler
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.neff import analyze, check, inject
from gpsimd_compiler.sim.interpreter import Interpreter
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument


class Allocation:
    """Addresses in the order of allocation, so two traces agree up to their first call."""

    def __init__(self, kernel):
        self.offsets, free = {}, 0x4600
        for op in kernel.walk():
            if isinstance(op, nki.AllocOp) and nki.tensor_type(op.results[0]).buffer.on_chip:
                self.offsets[op.results[0]] = free
                free += -(-nki.tensor_type(op.results[0]).partition_bytes // 32) * 32 + 64

    def region(self, view):
        offset = self.offsets[view.tensor] + view.partition_offset
        return Region(
            offset, view.pattern[:0:-1], view.first_partition, view.rows, view.dtype.value
        )


def assembled_markers(kernel):
    region, markers = Allocation(kernel).region, []
    for op in kernel.walk():
        if not isinstance(op, nki.InstructionOp) or op.arguments.get("engine") != "gpsimd":
            continue
        given, options = op.arguments, {"site": 0, "signals": "always"}
        start = f"marker{len(markers)}", "pool", region(given["dst"])
        if "value" in given:
            markers.append(asm.memset(*start, struct.pack("<f", given["value"]), **options))
            continue
        operands = region(given["data"]), region(given["operand0"]), given["operand1"]
        markers.append(asm.add_scalars(*start, *operands, **options))
    return markers


def run_with(kernel, inputs, library, site):
    """The tensors lie where the assembler put them, and the operator looks where `site` says."""
    offsets = Allocation(kernel).offsets

    def on_call(op, memory):
        sbuf = np.zeros((128, asm.PARTITION_STRIDE), np.uint8)

        def placed(tile):
            place = tile.first_partition, tile.partitions, tile.offset, tile.dims
            return TileArgument(sbuf, tile.dtype, *place)

        images = [
            (data, sbuf[: len(data), offsets[tensor] :][:, : data.shape[1]])
            for tensor, data in memory.items()
        ]
        for data, image in images:
            image[...] = data
        ins, outs = [*map(placed, site.ins)], [*map(placed, site.outs)]
        library.call_placed(site.kernel, ins, outs, placed(site.scratch))
        for data, image in images:
            data[...] = image

    return Interpreter(kernel).run(inputs, on_call).outputs[0].values


def test_the_hash_runs_at_the_addresses_that_analysis_recovers(tmp_path):
    assert gpsimd("compile", HASH, "-o", tmp_path, *SMALL_HASH, "--no-verify").status == 0
    original, emitted = gpsimd_compiler.load(HASH), gpsimd_compiler.load(tmp_path / "kernel.py")
    inputs = original.inputs(3, SMALL_SIZES["ngram_hash"])
    kernel = nki.only_kernel(trace(emitted.kernel, inputs))
    markers = assembled_markers(nki.only_kernel(trace(emitted.kernel, inputs, expand_markers=True)))

    (op,), region = calls(kernel), Allocation(kernel).region
    scratch = next(m.writes[0] for m in markers if m.writes[0].elements == 256)
    tiles = [*map(region, op.ins)], [*map(region, op.outs)]
    call = Call(0, *tiles, scratch, markers[0].writes[0], kernel=op.callee)
    # So the markers of the other tests are those that users get.
    assert [marker.code for marker in markers] == [marker.code for marker in call.markers()]
    call.markers = lambda: markers
    loads = [asm.load(f"load{n}", "sp", tile) for n, tile in enumerate(call.ins)]
    program = Program([*loads, call, asm.store("store", "pool", *call.outs)])

    neff = neff_of(program)
    resolved = analyze(neff, tmp_path / "plan.json")
    injection = inject(neff, resolved, library_of([call]))
    assert faults_of(program, injection) == [] and not check(injection.neff).findings
    listed = json.loads(injection.neff.members["sg00/gpsimd_kernels_def.json"])
    assert [entry["name"] for entry in listed] == ["ngram_hash_0__s0"]

    (site,), ids = resolved.sites, original.expected(inputs)[0]
    with OperatorLibrary.build([tmp_path / "op.cpp"], "host") as library:
        assert np.array_equal(run_with(kernel, inputs, library, site), ids)
        for side in ("ins", "outs"):
            moved = tuple(replace(t, first_partition=1) for t in getattr(site, side))
            wrong = run_with(kernel, inputs, library, replace(site, **{side: moved}))
            assert not np.array_equal(wrong, ids)
