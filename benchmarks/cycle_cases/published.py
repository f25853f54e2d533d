"""Operators like those that were timed on a device, on the simulator. Their results are checked."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument
from gpsimd_compiler.target import TRN3, Cycles

SOURCE = Path(__file__).with_name("published.cpp")
COLUMNS = 48


class Row(NamedTuple):
    name: str
    device: float
    simulated: float
    is_fitted: bool = False


def build() -> OperatorLibrary:
    return OperatorLibrary.build([SOURCE], "xtensa")


def _call(library: OperatorLibrary, name: str, ins: list[Any], outs: list[Any]) -> int:
    def tile(words: NDArray[Any]) -> TileArgument:
        partitions, elements = words.shape
        return TileArgument(words.view(np.uint8), DType.uint32, 0, partitions, 0, ((1, elements),))

    tiles = {id(words): tile(words) for words in (*ins, *outs)}  # one array, one allocation
    library.call(name, [tiles[id(words)] for words in ins], [tiles[id(words)] for words in outs])
    return library.last_cycles or 0


def _reported(library: OperatorLibrary, name: str, ins: list[Any], *outs: Any) -> int:
    """What core 0 says that its loop took."""
    _call(library, name, ins, [*outs, taken := np.zeros((TRN3.cores, 1), np.uint32)])
    return int(taken[0, 0])


def _words(*shape: int, below: int = 1 << 32) -> NDArray[np.uint32]:
    return np.random.default_rng(shape).integers(below, size=shape, dtype=np.uint32)


def hash_cycles(library: OperatorLibrary, tokens: int) -> int:
    """For one call on all tokens."""
    partitions = min(tokens, TRN3.partitions)
    if tokens < 1 or tokens % partitions:
        raise ValueError(f"expected 1 to 128 tokens or a multiple of 128, found {tokens}")
    windows = _words(tokens, 4, below=99_092)
    multipliers = np.random.default_rng(0).integers(1 << 45, 1 << 46, (2, 4), np.uint64) | 1
    moduli = 16_000_057 + 18 * np.arange(COLUMNS, dtype=np.uint64)
    offsets = np.cumsum(moduli) - moduli
    mu = np.array([2**64 // int(modulus) for modulus in moduli], "<u8").view("<u4").reshape(-1, 2)
    columns = np.column_stack([mu, moduli, offsets]).astype(np.uint32).reshape(1, -1)

    ids = np.zeros((partitions, tokens // partitions * COLUMNS), np.uint32)
    ins = [windows.reshape(partitions, -1), multipliers.view("<u4").reshape(1, -1), columns]
    cycles = _call(library, "hash", ins, [ids])
    rolled = np.bitwise_xor.accumulate(windows[:, None] * multipliers, axis=2)[..., 1:]
    expected = np.repeat(rolled.reshape(tokens, -1), 8, axis=1) % moduli + offsets
    np.testing.assert_array_equal(ids.reshape(tokens, COLUMNS), expected)
    return cycles


def _micro_benchmarks(library: OperatorLibrary) -> Iterator[Row]:
    words = _words(128, 4)
    cycles = _call(library, "tiny_copy", [words], [copied := np.zeros_like(words)])
    np.testing.assert_array_equal(copied, words)
    least = TRN3.timing.least_operator_ns * TRN3.timing.gpsimd_ghz
    yield Row("Call with one fetch and one flush of 128 x 4", least, cycles, True)
    for size, device in ((16, 472), (4096, 575)):
        cycles = _reported(library, "one_copy", [_words(8, size // 4)])
        yield Row(f"Copy of {size:,} bytes, and the wait", device, cycles, True)
    yield Row("Barrier", 2996, _reported(library, "barrier", []), True)
    floats = np.random.default_rng(0).uniform(1, 1000, (8, 512)).astype(np.float32)
    for name, device in (("add", 117), ("multiply", 97), ("divide", 305)):
        cycles = _reported(library, f"soft_{name}", [floats])
        yield Row(f"Soft-float {name} (our routine against the paper's)", device, cycles / 256)


def _operators(library: OperatorLibrary) -> Iterator[Row]:
    a, b, total = _words(128, 512), _words(128, 512)[::-1].copy(), _words(128, 512)
    cycles = _reported(library, "add", [a, b], total)
    np.testing.assert_array_equal(total, a + b)
    yield Row("int32 add, scalar loop, per element", 6.0, cycles / 8192)
    copying = (library.last_cycles or 0) - cycles - TRN3.cycles.dispatch
    yield Row("int32 add, its six copies of 16 KB", 58_954 - 49_170, copying, True)

    yield Row("Plain Barrett hash, call on 60 tokens", 23_400, hash_cycles(library, 60))
    per_id = hash_cycles(library, 1024) / (1024 * COLUMNS / TRN3.cores)
    yield Row("Plain Barrett hash, 1,024 tokens, per id", 50, per_id)

    ids, lists = _words(128, 192, below=64 * 6_000_097), np.zeros((2, 1024), np.uint32)
    cycles = _reported(library, "hits", [ids, lists], lists)
    hits = ids[ids < 6_000_097]
    np.testing.assert_array_equal(lists[0, : len(hits)], hits)
    yield Row("Hit scan with a branch, per id", 12, cycles / 3072)
    yield Row("Hit compaction, call on 1,024 tokens", 43_200, library.last_cycles or 0)


def rows(costs: Cycles) -> list[Row]:
    with build() as library:
        library.costs = costs
        return [*_micro_benchmarks(library), *_operators(library)]
