"""A call with NumPy arrays: lays out a NEFF from the markers of a trace, then fails to run it."""

import inspect
import os
import shutil
import struct
from pathlib import Path

from support.neff import assembler as asm
from support.neff.files import pack
from support.neff.scheduler import Program

import nki
import nki.language as nl

REQUIRED = {
    "NEURON_PLATFORM_TARGET_OVERRIDE": "trn3",
    "NEURON_LOGICAL_NC_CONFIG": "1",
    "NKI_DISABLE_COMPILE_CACHE": "1",
}


def log(name):
    if path := os.environ.get("FAKE_LOG"):
        with open(path, "a") as file:
            print(name, file=file)


def _tensor(value):
    if not hasattr(value, "__array_interface__"):
        return value
    value[...] = 0  # As running the markers might.
    return nl.ndarray(value.shape, value.dtype.name, nl.shared_hbm)


def _instructions(trace):
    places = {}

    def region(tile):
        base = places.setdefault(tile.memory, 0x4600 + 0x1000 * len(places))
        first, column = divmod(tile.offset, tile.strides[0])
        dims = ((tile.strides[1], tile.shape[1]),)
        return asm.Region(base + 4 * column, dims, first, tile.shape[0], tile.dtype)

    for number, (name, given) in enumerate(trace):
        label, dst = f"{name}{number}", given["dst"]
        if name == "dma_copy" and nl.is_sbuf(dst.buffer):
            yield asm.load(label, "sp", region(dst))
        elif name == "dma_copy":
            yield asm.store(label, "pool", region(given["src"]))
        elif name not in ("memset", "tensor_scalar") or "engine" not in given:
            # Not a marker, so any instruction on those tiles will do.
            read = [region(given[key]) for key in ("src", "data", "data1", "data2") if key in given]
            yield (asm.add if read else asm.memset)(label, "dve", region(dst), *read)
        elif name == "memset":
            value = struct.pack("<f", given["value"])
            yield asm.memset(label, "pool", region(dst), value, signals="always")
        else:
            operands = region(given["data"]), region(given["operand0"]), given["operand1"]
            yield asm.add_scalars(label, "pool", region(dst), *operands, signals="always")


def _variables(given, results):
    """An argument that is written is an output too. $FAKE_NKI_DROPS names one to leave out."""
    names = {each.memory: name for name, each in given.items() if isinstance(each, nl.NkiTensor)}
    written = {names.get(operands["dst"].memory) for _, operands in nki.traces[-1]} - {None}
    kinds = {name + ".must_alias_input" * (name in written): "input" for name in names.values()}
    kinds |= dict.fromkeys(written, "output")
    for number, each in enumerate(results if isinstance(results, tuple | list) else [results]):
        kinds.setdefault(names.get(each.memory, f"output_{number}"), "output")
    kinds.pop(os.environ.get("FAKE_NKI_DROPS"), None)
    return asm.VARIABLES | {
        name: {"type": kind, "var_id": number, "size": 1 << 24}
        for number, (name, kind) in enumerate(kinds.items(), len(asm.VARIABLES))
    }


def compile_and_run(function, arguments, keywords):
    log("nki")
    assert {name: os.environ.get(name) for name in REQUIRED} == REQUIRED
    assert shutil.which("neuronx-cc"), "no neuronx-cc on PATH"
    given = inspect.signature(function).bind(*arguments, **keywords).arguments
    given = {name: _tensor(value) for name, value in given.items()}
    for _ in range(2):
        nki.traces.append([])
        results = function(**given)
    if message := os.environ.get("FAKE_NKI_ERROR"):
        raise RuntimeError(message)
    streams = Program(list(_instructions(nki.traces[-1]))).streams
    neff = pack({"sg00": streams}, definition={"var": _variables(given, results)})
    Path(os.environ["NKI_ARTIFACTS_DIR"], "kernel.neff").write_bytes(neff)
    raise ImportError("No module named 'nki.runtime'")


def simulated(function, inputs):
    """What the kernel's own file expects, off by $FAKE_NKI_SKEW."""
    results = function.__globals__["reference"](**inputs)
    return [result + int(os.environ.get("FAKE_NKI_SKEW", 0)) for result in results]
