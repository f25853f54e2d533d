"""Small programs for the checker, whose slots come from the test assembler."""

from dataclasses import replace
from functools import cache

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.neff.checker import check
from gpsimd_compiler.neff.package import Neff, Subgraph
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.neff.slots import ENGINES, Slot
from support.neff import assembler as asm
from support.neff.files import real_neff

A, B, C = (asm.Region(offset) for offset in (0x4000, 0x5000, 0x6000))
NOP, UNDECODED = asm.slot(0xA4), asm.slot(0x6C)
DEFINITION = {
    "var": {
        "SB": {"type": "state-buffer", "var_id": 0},
        "x": {"type": "input", "var_id": 1, "size": 1 << 20},
        "y": {"type": "output", "var_id": 2, "size": 1 << 20},
        "spill0": {"type": "virtual", "var_id": 3, "size": 8192, "backing_variable_off": 0},
        "spill1": {"type": "virtual", "var_id": 4, "size": 8192, "backing_variable_off": 4096},
        "spill2": {"type": "virtual", "var_id": 5, "size": 8192, "backing_variable_off": 8192},
        "table": {"type": "dge-table", "var_id": 6, "list": [2, 1]},
    },
    "dma_queue": {
        "q0": {"num_queues": 16, "semaphore_set": list(range(8, 24))},
        "q1": {"num_queues": 16, "semaphore_set": list(range(24, 40))},
    },
}


def subgraph(name="sg00", *, dma=None, kernels=None, sites=(), **streams):
    slots = {engine: tuple(map(Slot, streams.get(engine, ()))) for engine in ENGINES}
    engines = {engine: {"dma": (dma or {}).get(engine, [])} for engine in ENGINES}
    return Subgraph(name, slots, DEFINITION, engines, kernels, tuple(sites))


def kinds(findings):
    return sorted({finding.kind for finding in findings})


def found(**streams):
    return kinds(check([subgraph(**streams)]).findings)


def synced(code, wait=None, signal=None):
    code = asm.waiting(code, *wait) if wait else code
    return asm.signalling(code, signal) if signal else code


def write(region, wait=None, signal=None):
    return synced(asm.memset("", "", region).code, wait, signal)


def read(region, wait=None, signal=None):
    return synced(asm.load_weights("", region).code, wait, signal)


def load(region, semaphore, wait=None):
    return synced(asm.patched(asm.load("", "", region).code, (13, "B", semaphore)), wait)


def store(region, semaphore, wait=None, offset=0):
    return synced(asm.patched(asm.store("", "", region, offset).code, (13, "B", semaphore)), wait)


def kernel_call(wait=None, signal=None, number=0):
    return synced(asm.slot(0x85, (12, "B", number)), wait, signal)


def site_of(call, markers=(), effective=()):
    def tile(region):
        dtype = DType(region.dtype)
        return Tile(region.first, region.partitions, region.offset, dtype, region.dims)

    ins, outs = tuple(map(tile, call.ins)), tuple(map(tile, call.outs))
    site = ResolvedSite(call.site, call.kernel, ins, outs, tile(call.scratch), markers, effective)
    return replace(site, needs_scratch=call.needs_scratch)


@cache
def real_subgraphs(name):
    return Neff.read(real_neff(name)).subgraphs


def with_slot(graph, engine, index, slot):
    stream = graph.streams[engine]
    changed = (*stream[:index], Slot(slot), *stream[index + 1 :])
    return replace(graph, streams={**graph.streams, engine: changed})
