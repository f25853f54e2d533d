"""Call sites for operators.cpp, and a way to run the device's runtime on the simulator."""

import struct
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.neff.resolved import Resolved
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.sim.operators import TileArgument, elf
from gpsimd_compiler.sim.operators.compiling import RUNTIME, run_tool
from gpsimd_compiler.sim.operators.running import read_results, write_call
from gpsimd_compiler.sim.operators.tiles import element_bytes
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER, XTENSA_LINKER
from gpsimd_compiler.sim.operators.xtensa import _build_simulator
from gpsimd_compiler.target import TRN3

OPERATORS = Path(__file__).with_name("operators.cpp")
RAM_START, RAM_BYTES = 0x80000, 0x40000
RECEIPT = """magic0 magic1 prid calls site_mask last_site last_cycles total_cycles entry_pc sp
    return_address status"""


def _site(number, kernel, ins, out):
    scratch = Tile(0, 1, 0x8000, DType.int32, ((1, 256),))
    return ResolvedSite(number, kernel, tuple(ins), (out,), scratch, (0,), (0,))


def _tile(offset, first=0, partitions=60, dims=((1, 10),)):
    return Tile(first, partitions, offset, DType.int32, dims)


ADD = _site(0, "add", [_tile(0x100), _tile(0x200)], _tile(0x300))
ADD_ELSEWHERE = _site(1, "add", [_tile(0x400, 32, 9), _tile(0x500, 64, 9)], _tile(0x600, 0, 9))
SCAN = _site(2, "scan", [_tile(0x700, dims=((2, 5), (16, 2)))], _tile(0x800))
COUNT = _site(3, "count", [], _tile(0xA00, 0, 8, ((1, 2),)))
REFUSE = _site(40, "refuse", [], _tile(0x900))
RESOLVED = Resolved((ADD, ADD_ELSEWHERE, SCAN, COUNT, REFUSE), "kernel.neff")


@dataclass
class Run:
    error: str
    ins: list[np.ndarray]
    out: np.ndarray
    registers: list[tuple[int, ...]]
    """Of each core: SETTINGS, DESC_START, CURR_DESC and the next descriptor."""
    rams: list[bytes]

    @property
    def receipts(self):
        """Found as a runner finds them: by their magic words."""
        start = self.rams[0].index(struct.pack("<2I", 0x4D495350, 0x32504347))
        assert start % 16 == 0
        words = [struct.unpack_from("<12I", ram, start) for ram in self.rams]
        return [dict(zip(RECEIPT.split(), each, strict=True)) for each in words]


class SimulatedDevice:
    """The objects of a library, linked at the addresses to which a loader would move them."""

    def __init__(self, objects, folder):
        self._folder = folder
        self._simulator = _build_simulator(HOST_COMPILER.require(), folder)
        script, linked = RUNTIME / "src/xtensa/operators.ld", folder / "library.elf"
        run_tool([*XTENSA_LINKER.require(), "--no-relax", "-T", script, *objects, "-o", linked])
        self.addresses = {symbol.name: symbol.address for symbol in elf.global_symbols([linked])}
        (folder / "code").write_bytes(elf.section_bytes(linked, ".text"))
        (folder / "data").write_bytes(elf.section_bytes(linked, ".data"))

    def run(self, site, *, calls=1, done=6, pending=0, failed=False):
        """The last three say how the firmware has left its channel."""
        sbuf = np.zeros((TRN3.partitions, 0x9000), np.uint8)
        tiles = [
            TileArgument(sbuf, t.dtype, t.first_partition, t.partitions, t.offset, t.dims[::-1])
            for _, t in site.labelled_tiles
        ]
        for seed, tile in enumerate(tiles):
            view = element_bytes(tile)
            view[...] = np.random.default_rng(seed).integers(0, 256, view.shape)
        ins = [_values(tile) for tile in tiles[:-2]]
        files = [self._folder / name for name in ("code", "data", "call", "dump")]
        write_call(files[2], len(site.ins), tiles, (), site.needs_scratch)
        entries = self.addresses["_start"], self.addresses[site.entry]
        numbers = map(str, (*entries, calls, done, pending, int(failed), 100_000_000))
        costs = [f"{cost}={cycles}" for cost, cycles in asdict(TRN3.cycles).items()]
        command = [self._simulator, "--device", *files, *numbers, *costs]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode == 0) == (result.stderr == "")
        read_results(files[2], tiles)
        dump = files[3].read_bytes()
        starts = range(0, len(dump), 16 + RAM_BYTES)
        registers = [struct.unpack_from("<4I", dump, start) for start in starts]
        rams = [dump[start + 16 : start + 16 + RAM_BYTES] for start in starts]
        return Run(result.stderr, ins, _values(tiles[-2]), registers, rams)


def _values(tile):
    """In the operator's order, since `run` lists the dimensions outermost first."""
    return element_bytes(tile).copy().view(np.int32).reshape(tile.partitions, -1)
